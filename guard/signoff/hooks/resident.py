"""The resident guard: `python -m signoff.hooks.resident FOLDER`. A hook starts it on demand.

It listens in the guard's private folder, and leaves when it is idle, stopped or out of date.
"""

import asyncio
import gc
import json
import logging
import os
import signal
import socket
import sys
import time
from contextlib import chdir, closing, suppress
from pathlib import Path

import signoff
from signoff.base.text import visible
from signoff.hooks import hook, messages
from signoff.hooks.events import HookAnswer, HookEvent
from signoff.hooks.guards import Backend, Membership, open_backend
from signoff_connectors.errors import SignoffError, error_text

IDLE_SECONDS = 1800

_LARGEST_MESSAGE = 64 * 2**20
_REPEAT = (
    "The call has not run. Tell the user that, and repeat it unchanged once it is approved."
    " Never approve it yourself."
)


class Resident:
    """Serves one folder's hooks."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._socket = folder / "data" / hook.SOCKET
        self._reader = messages.Reader(folder)
        self._leaving, self._opening = asyncio.Event(), asyncio.Lock()
        self._requests: set[asyncio.Task[object] | None] = set()
        self._holding: set[asyncio.Task[object] | None] = set()
        self._stoppers: list[socket.socket] = []
        """The connections of those who wait for the guard to be closed."""
        self._backend: Backend | None = None
        self._active_at = time.monotonic()
        self._sources = self._read_sources()
        self._database: tuple[int, int] | None = None
        self._inode = 0
        self._told = "", ""

    async def serve(self) -> None:
        """Answer hooks until it is time to leave."""
        os.chdir(self._socket.parent)
        mask = os.umask(0o077)
        server = await asyncio.start_unix_server(self._serve_one, hook.SOCKET, backlog=1024)
        os.umask(mask)
        os.chdir("/")
        self._inode = self._socket.stat().st_ino
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.leave)
        while not self._leaving.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._leaving.wait(), min(IDLE_SECONDS, 5))
            is_idle = time.monotonic() - self._active_at > IDLE_SECONDS
            if (is_idle and not self._requests) or not self._is_listening():
                self.leave()
        server.close()
        # Their hooks ask the next resident, which finds the calls parked.
        for task in filter(None, self._holding):
            task.cancel()
        await asyncio.gather(*filter(None, self._requests), return_exceptions=True)
        if self._backend:
            await self._backend.aclose()
        for stopper in self._stoppers:
            stopper.close()

    def leave(self) -> None:
        """Stop listening, and end once the requests in hand are answered."""
        if not self._leaving.is_set() and self._is_listening():
            self._socket.unlink()
        self._leaving.set()

    def _is_listening(self) -> bool:
        try:
            return self._socket.stat().st_ino == self._inode
        except OSError:
            return False

    def _read_sources(self) -> list[object]:
        """What is read only at the start. A guard follows its policy and overrides by itself."""
        files = self._folder / "guard.json", Membership.file(self._folder), Path(signoff.__file__)
        return [
            stat and (stat.st_ino, stat.st_mtime_ns, stat.st_size) for stat in map(_stat, files)
        ]

    def _has_lost_database(self) -> bool:
        """SQLite would go on from its cache, writing records that nobody can read."""
        stat = _stat(self._folder / "data" / "signoff.db")
        before, now = self._database, stat and (stat.st_ino, stat.st_size)
        self._database = now
        return before is not None and (now is None or now[0] != before[0] or now[1] < before[1])

    async def _serve_one(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._requests.add(asyncio.current_task())
        try:
            size = await reader.readline()
            if size == b"stop\n":
                self.leave()
                self._stoppers.append(writer.get_extra_info("socket").dup())
            elif size:
                await self._reply(await _read(reader, int(size)), reader, writer)
        except (asyncio.IncompleteReadError, asyncio.CancelledError):
            pass
        except Exception as error:
            cause = str(error) if isinstance(error, SignoffError) else error_text(error)
            _send(writer, "F", visible(" ".join(cause.split())[:1000]))
        finally:
            writer.close()
            self._requests.discard(asyncio.current_task())
            self._active_at = time.monotonic()

    async def _reply(
        self, request: bytes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        line, _, data = request.partition(b"\n")
        facts = (os.fsdecode(bytes.fromhex(fact)) for fact in line.decode().split(" "))
        name, parent, script, project_dir, attended = facts
        is_outdated = self._sources != self._read_sources() or self._has_lost_database()
        if is_outdated or self._leaving.is_set() or not os.path.samefile(script, hook.__file__):  # noqa: PTH121
            self.leave()
            return
        sender = messages.Sender(name, int(parent), project_dir, attended)
        agent, event = self._reader.read(sender, data)
        # `doctor` tells by this that the agent really runs its hooks.
        agent.seen_file(self._folder).touch()
        backend = await self._open()
        answer = await backend.answer(event) if event else HookAnswer()
        if event and answer.decision == "wait":
            answer = await self._hold(backend, event, answer, reader, writer)
        said = messages.write(agent, event, answer, data)
        if event and event.kind == "before" and (faults := self._untold_faults(backend, event)):
            said = messages.with_warning(agent, said, faults)
        _send(writer, "A", json.dumps(said) if said else "")

    def _untold_faults(self, backend: Backend, event: HookEvent) -> str:
        """Someone who has broken their policy would otherwise believe that their edit applies."""
        faults = " ".join(backend.faults())
        is_told, self._told = self._told == (event.session, faults), (event.session, faults)
        return "" if is_told else faults

    async def _open(self) -> Backend:
        async with self._opening:
            if self._backend is None:
                self._backend = await asyncio.to_thread(open_backend, self._folder)
                self._has_lost_database()
            return self._backend

    async def _hold(
        self,
        backend: Backend,
        event: HookEvent,
        answer: HookAnswer,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> HookAnswer:
        def notice() -> str:
            how = backend.how_to_decide(answer.approval_id or "")
            return f"Waiting for approval {answer.approval_id}. {answer.reason} {how}"

        deadline = time.monotonic() + answer.hold
        if answer.hold:
            _send(writer, "T", visible(f"signoff: {notice()}"))
        while answer.decision == "wait":
            left = deadline - time.monotonic()
            if left <= 0 or not answer.hold:
                return answer.model_copy(update={"reason": f"{notice()} {_REPEAT}"})
            self._holding.add(asyncio.current_task())
            try:
                held = await backend.hold(answer.approval_id or "", left)
            finally:
                self._holding.discard(asyncio.current_task())
            # An approval must not be spent on a hook that the user has interrupted.
            if reader.at_eof() or self._leaving.is_set():
                raise asyncio.CancelledError
            if held.is_decided:
                answer = held.answer or await backend.answer(event)
        return answer


async def _read(reader: asyncio.StreamReader, size: int) -> bytes:
    if size <= _LARGEST_MESSAGE:
        return await reader.readexactly(size)
    while size > 0:
        size -= len(await reader.readexactly(min(size, 2**20)))
    raise SignoffError("the agent's message is larger than the limit of 64 MiB")


def _send(writer: asyncio.StreamWriter, mark: str, text: str) -> None:
    writer.write(f"{mark} {text}\n".encode(errors="backslashreplace"))


def _stat(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except OSError:
        return None


def stop(folder: Path) -> bool:
    """End a folder's resident guard, and wait for that. Returns whether there was one."""
    if not (folder / "data").is_dir():
        return False
    with chdir(folder):
        connection = hook.connect(os.curdir)
    if connection is None:
        return False
    with closing(connection), suppress(ConnectionError):
        connection.settimeout(60)
        connection.sendall(b"stop\n")
        connection.recv(1)
    return True


if __name__ == "__main__":
    # A hook waits while the guard's modules load, and collecting among them finds nothing.
    gc.set_threshold(100_000, 2, 2)
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    asyncio.run(Resident(Path(sys.argv[1])).serve())
