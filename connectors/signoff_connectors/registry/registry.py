"""The registry of one project. Listing and searching install nothing and start nothing."""

import os
import shutil
import threading
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from signoff_connectors.errors import NotFound
from signoff_connectors.files import suggestion
from signoff_connectors.mcp.settings import McpServer, Transport
from signoff_connectors.onchain.catalogue import PLUGINS
from signoff_connectors.onchain.settings import OnchainSettings
from signoff_connectors.registry.index import Index
from signoff_connectors.registry.records import Entry, Record, RecordOrigin, RecordTransport, Source
from signoff_connectors.registry.sources import community_file, local_entries

if TYPE_CHECKING:
    from signoff_connectors.registry.official import SyncReport

_TRANSPORTS: dict[Transport, RecordTransport] = {
    "stdio": "stdio",
    "uvx": "stdio",
    "npx": "npx",
    "docker": "docker",
    "http": "http",
    "sse": "http",
}


class Registry:
    """The connectors that a project can enable.

    `folder` is the project's .vendo. `plugins` and `onchain` are as in its guard.json.
    """

    def __init__(
        self,
        folder: str | Path = ".vendo",
        *,
        plugins: Collection[str] = (),
        onchain: OnchainSettings | None = None,
    ) -> None:
        self.folder = Path(folder).absolute()
        self._synced = self.folder / "data" / "registry.sqlite3"
        self._plugins = plugins
        self._onchain = onchain or OnchainSettings()
        self._lock = threading.Lock()
        self._loaded: tuple[object, Index] | None = None

    def records(self) -> list[Record]:
        """Every record, with the synced ones last."""
        with self._lock:
            return self._records(self._index().all())

    def search(
        self, need: str, *, origins: Sequence[str] = get_args(RecordOrigin), limit: int = 10
    ) -> list[Record]:
        """The records that best match some words, best first."""
        with self._lock:
            return self._records(self._index().search(need, origins, limit))

    def get(self, registry_id: str) -> Record:
        """Return one record. Raises `NotFound`."""
        return self._records([self.entry(registry_id)])[0]

    def entry(self, registry_id: str) -> tuple[Source, Entry]:
        """Return one entry and its source. Raises `NotFound`."""
        with self._lock:
            index = self._index()
            if found := index.get(registry_id):
                return found
            ids = index.ids()
        same_name = [known for known in ids if known.partition(":")[2] == registry_id]
        hint = suggestion(registry_id, same_name or ids) or " Try: signoff registry search WORDS"
        raise NotFound(f'The registry has no "{registry_id}".{hint}')

    def published(self, registry_id: str) -> Entry | None:
        """What the last sync found under this id, even if the project keeps an earlier copy."""
        if not self._synced.exists():
            return None
        with Index.at(self._synced) as index:
            found = index.get(registry_id)
        return found[1] if found else None

    async def sync(self, url: str | None = None, *, full: bool = False) -> "SyncReport":
        """Copy the changes of the registry at `url`: by default the last one, or the official."""
        from signoff_connectors.registry.official import sync

        return await sync(self._synced, url, full=full)

    def _index(self) -> Index:
        """Loaded again when a file has changed, so a running guard sees another process's sync."""
        stamps = [_stamp(self._synced), _stamp(community_file(self.folder))]
        if self._loaded and self._loaded[0] == stamps:
            return self._loaded[1]
        local = list(local_entries(self.folder))
        index = Index.copy_of(self._synced)
        for source, entry in local:
            index.put(source, entry)
        if self._loaded:
            self._loaded[1].close()
        self._loaded = stamps, index
        return index

    def _records(self, entries: Sequence[tuple[Source, Entry]]) -> list[Record]:
        programs = {_program(entry.server) for _, entry in entries if entry.server}
        absent = {each for each in programs if each and not self._installed(each)}
        return [self._record(source, entry, absent) for source, entry in entries]

    def _record(self, source: Source, entry: Entry, absent_programs: set[str]) -> Record:
        missing = [entry.unavailable] if entry.unavailable else []
        if entry.origin == "goat":
            missing += PLUGINS[entry.name].missing(self._onchain)
        if entry.server and (program := _program(entry.server)) in absent_programs:
            missing.append(f"the program {program}")
        for name, required in entry.variables.items():
            if required and not os.environ.get(name):
                missing.append(f"the environment variable {name}")
        return Record(
            registry_id=entry.registry_id,
            origin=entry.origin,
            name=entry.name,
            description=entry.description,
            transport=_TRANSPORTS[entry.server.transport] if entry.server else None,
            tools=entry.tools,
            source=source,
            version=entry.version,
            enabled=entry.registry_id in self._plugins,
            available=not entry.unavailable,
            executable=not missing,
            missing=missing,
        )

    def _installed(self, program: str) -> bool:
        in_project = self.folder.parent / Path(program).expanduser()
        return bool(shutil.which(program if Path(program).name == program else in_project))


def _program(server: McpServer) -> str | None:
    """What must be installed. None for a URL, and for a command that only starting can resolve."""
    if server.command:
        return None if "${" in server.command or server.cwd else server.command
    return None if server.url else server.transport


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
