"""What an agent runs for each event: `python -I -S hook.py AGENT FOLDER`.

It starts with every tool call, so it imports only what Python has loaded anyway. It sends a line
and the agent's message to the resident guard, whose reply is a line for each of these:

    T TEXT   tell the person at the terminal, and wait on
    A JSON   the answer, which may be empty
    F TEXT   why there is no decision

A connection that ends without `A` or `F` is tried again, with a new resident guard if need be.
"""

# ruff: noqa: PTH123 (importing pathlib or os takes longer than the rest of the hook)

import _socket
import posix
import sys
import time

SOCKET = "hook.sock"
TIMEOUT = 600
"""The seconds that an agent is told to allow. Some run the call when a hook takes longer."""

_PATIENCE = 60
_ATTEMPTS = 4
_PASSED_ON = (b"CLAUDE_PROJECT_DIR", b"CLAUDE_CODE_SESSION_ATTENDED")


class NoDecision(Exception):
    """The guard could not be asked, or did not answer."""


def main(agent: str, folder: str) -> int:
    """Answer the message on standard input, and return the exit code."""
    message = b""
    try:
        message = sys.stdin.buffer.read()
        facts = [agent.encode(), b"%d" % posix.getppid(), __file__.encode()]
        facts += [posix.environ.get(name, b"") for name in _PASSED_ON]
        line = b" ".join(fact.hex().encode() for fact in facts)
        sys.stdout.buffer.write(_ask(folder, line + b"\n" + message))
        sys.stdout.flush()
    except BaseException as error:  # To an agent, a hook that crashes has no objection.
        return _refuse(message, error)
    return 0


def connect(folder: str) -> "_socket.socket | None":
    """A connection to the folder's resident guard, if it has one. This changes directory."""
    # A socket's whole path may be longer than the system allows.
    posix.chdir(f"{folder}/data")
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.connect(SOCKET)
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        return None
    return connection


def _ask(folder: str, request: bytes) -> bytes:
    started, patience = time.monotonic(), _PATIENCE
    try:
        posix.mkdir(f"{folder}/data", 0o700)
    except FileExistsError:
        pass
    except FileNotFoundError:
        raise NoDecision(f"there is no guard at {folder}") from None
    for _ in range(_ATTEMPTS):
        connection = connect(folder) or _start(folder, started + patience)
        try:
            connection.settimeout(max(started + patience - time.monotonic(), 0.01))
            connection.sendall(b"%d\n%b" % (len(request), request))
            received = b""
            while more := connection.recv(65536):
                *lines, received = (received + more).split(b"\n")
                for line in lines:
                    if line[:1] == b"A":
                        return line[2:]
                    if line[:1] == b"F":
                        raise NoDecision(line[2:].decode())
                    _tell(line[2:])
                    patience = TIMEOUT - 20
                connection.settimeout(max(started + patience - time.monotonic(), 0.01))
        except ConnectionError:
            continue
        except TimeoutError:
            raise NoDecision("the guard did not answer in time") from None
        finally:
            connection.close()
    raise NoDecision(f"the guard keeps stopping. See {folder}/data/hook.log")


def _start(folder: str, deadline: float) -> "_socket.socket":
    """Start the resident guard. Of the hooks that find none at one moment, only one does."""
    import fcntl
    import os
    import subprocess

    # A repository can set an agent's environment, and must not choose the database or the key.
    env = {name: value for name, value in os.environ.items() if not name.startswith("SIGNOFF_")}
    command = [sys.executable, "-E", "-P", "-m", "signoff.hooks.resident", folder]
    resident = None
    with open("hook.lock", "wb") as lock, open("hook.log", "ab") as log:
        while time.monotonic() < deadline:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                has_turn = True
            except BlockingIOError:
                has_turn = False
            if connection := connect(folder):
                return connection
            if resident and resident.poll() is not None:
                raise NoDecision(f"the guard did not start. See {folder}/data/hook.log")
            if has_turn and not resident:
                resident = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=env,
                    start_new_session=True,
                )
            time.sleep(0.02)
    raise NoDecision("the guard did not start in time")


def _tell(text: bytes) -> None:
    """An agent shows nothing of a hook's until it has ended."""
    try:
        with open("/dev/tty", "wb", buffering=0) as terminal:
            terminal.write(b"\r\n" + text + b"\r\n")
    except OSError:
        pass


def _refuse(message: bytes, error: BaseException) -> int:
    import json

    cause = str(error) if isinstance(error, NoDecision) else repr(error)
    try:
        event = json.loads(message)["hook_event_name"].lower()
    except Exception:
        event = ""
    # Exit code 2 would throw away the user's prompt, or the result of a call that has run.
    if event.startswith(("post", "after", "session")) or event.endswith(
        ("prompt", "submit", "agent")
    ):
        print(f"signoff could not record this: {cause}", file=sys.stderr)
        return 0
    print(
        f"signoff could not judge this call, so it did not run: {cause}"
        f"{'' if cause.endswith(('.', '?')) else '.'} Tell the user, and do not try another way.",
        file=sys.stderr,
    )
    return 2


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 3 else 2)
