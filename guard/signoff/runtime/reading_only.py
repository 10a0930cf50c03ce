"""Reading the queue without the rest of a guard, which takes longer to load than the reading."""

from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path
from typing import NoReturn, TypeVar

from signoff.approvals.inbox import Inbox
from signoff.config.project import Project
from signoff.config.rule_files import RuleFiles
from signoff.config.settings import configured_secrets, database_url, read_settings
from signoff.model.replica import Replica
from signoff.runtime.upkeep import Upkeep
from signoff.state.cases import Cases
from signoff.state.endings import Endings
from signoff.state.journal import Journal
from signoff.state.rulebook import Rulebook
from signoff.store import Store
from signoff_audit.redaction import Redactor

T = TypeVar("T")


class NeedsGuard(Exception):
    """Something is due to be recorded first, such as an expiry or new rules. Nothing was."""


class _ReadOnlyStore(Store):
    def write(self, *_: object, **__: object) -> NoReturn:
        raise NeedsGuard


async def read_inbox(folder: Path, work: Callable[[Inbox], Awaitable[T]]) -> T:
    """Run `work` on the queue as a guard would show it. Raises `NeedsGuard`."""
    settings, project = read_settings(Project(folder)), Project(folder.absolute())
    files, database = RuleFiles(project), database_url(project, settings)
    journal = Journal(Redactor(configured_secrets(project, settings, database)))
    project.make_data_folder()
    with closing(_ReadOnlyStore(database, project.folder)) as store:
        await Upkeep(settings, store, journal, Replica.opening(project.folder), project).start()
        rulebook = Rulebook(files, settings, store, journal)
        await rulebook.open()
        endings = Endings(store, journal)
        return await work(Inbox(Cases(settings, store, rulebook, journal, endings)))
