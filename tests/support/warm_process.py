"""Both ends of `warm_python`: `serve SOCKET PID`, until PID ends, and `run SOCKET WORD…`."""

import atexit
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import sys
import threading
from contextlib import suppress

SLOW_IMPORTS = (
    *(f"signoff.cli.{name}" for name in ("app", "approvals", "calls", "door", "serve")),
    "signoff.door.install.serving",
    "signoff.door.stdio",
    "signoff.server.serving",
    "signoff.tools.arguments",
    "signoff_connectors.mcp.pool",
    "signoff_connectors.mcp.session",
    "anyio._backends._asyncio",
)
_exit_codes = []


def run(address, *words):
    link = socket.socket(socket.AF_UNIX)
    link.connect(address)
    socket.send_fds(link, [b"."], [0, 1, 2])
    link.sendall(json.dumps([words, os.path.realpath("."), dict(os.environ)]).encode() + b"\n")
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda number, _: link.sendall(bytes([number])))
    code = int(link.makefile().readline())
    if code < 0:
        with suppress(OSError):  # SIGKILL has no handler.
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    sys.exit(code)


def serve(address, pid):
    """Exits once it listens, and goes on in the background."""
    atexit.register(_leave_without_freeing)  # The first handler runs last.
    gc.disable()
    for module in SLOW_IMPORTS:
        importlib.import_module(module)
    _use_a_guard()
    gc.freeze()
    gc.enable()
    listener = socket.create_server(address, family=socket.AF_UNIX)
    if os.fork():
        os._exit(0)
    for stream in 1, 2:
        os.dup2(0, stream)  # Whoever started it reads these to their end.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while _is_alive(int(pid)):
        if not select.select([listener], [], [], 0.5)[0]:
            continue
        link, _ = listener.accept()
        if not os.fork():
            listener.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            _answer(link)
            return
        link.close()


def _is_alive(pid):
    with suppress(ProcessLookupError):
        os.kill(pid, 0)
        return True
    return False


def _use_a_guard():
    """Pays for what is imported and built on first use. No thread or connection is left."""
    import tempfile

    import signoff

    os.environ.clear()  # It could name the developer's own database. Each fork is given its own.
    with tempfile.TemporaryDirectory() as folder, signoff.BlockingGuard(folder) as guard:
        guard.call(signoff.ToolCall(tool="none"), signoff.RunContext(principal={"subject": "ann"}))
    tempfile.tempdir = None


def _leave_without_freeing():
    """To free the server's objects, a fork would copy each of its pages."""
    for code in _exit_codes:
        for stream in sys.stdout, sys.stderr:
            if stream and not stream.closed:
                stream.flush()
        os._exit(code)


def _answer(link):
    """Forks again: the child is the command, and the parent reports how it ended."""
    _, streams, _, _ = socket.recv_fds(link, 1, 3)
    with link.makefile("rb", buffering=0) as request:
        words, folder, environment = json.loads(request.readline())
    if child := os.fork():
        threading.Thread(target=_pass_signals, args=(link, child), daemon=True).start()
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        with suppress(ConnectionError):
            link.sendall(b"%d\n" % code)
        os._exit(0)
    link.close()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    flag, *sys.argv = words
    try:
        if flag == "-c":
            exec(sys.argv[0], {"__name__": "__main__"})
        else:
            runpy.run_module(sys.argv[0], run_name="__main__")
        sys.exit()
    except SystemExit as stop:
        if isinstance(stop.code, int | None):
            _exit_codes.append(stop.code or 0)
        raise


def _pass_signals(link, child):
    with suppress(ConnectionError, ProcessLookupError):
        while number := link.recv(1):
            os.kill(child, number[0])
    with suppress(ProcessLookupError):
        os.kill(child, signal.SIGKILL)


if __name__ == "__main__":
    {"serve": serve, "run": run}[sys.argv[1]](*sys.argv[2:])
