"""Where a call runs."""

from pydantic import Field

from signoff.effects.shell.entries import Commands
from signoff.model.reading import Access
from signoff_connectors.contract import Model

Found = dict[Access, dict[str, list[str]]]
"""For each access and path of `Reading.paths`, the real paths that it reaches and that matter."""


class Place(Model):
    """The folders around a call, as absolute POSIX paths. What is not known stays None."""

    workspace: str | None = None
    cwd: str | None = None
    """Defaults to the workspace."""
    home: str | None = None
    temporary: tuple[str, ...] = ("/tmp", "/private/tmp", "/var/tmp")
    guard: str | None = None
    """The guard's folder. Any folder called `.vendo` counts as one too."""
    created: tuple[str, ...] = ()
    """Files that the agent made earlier in this run. Deleting one destroys nobody's work."""
    commands: Commands = Field(default_factory=dict)
    """More programs, from guard.json."""
    found: Found | None = None
    """What was found on disk. None goes by the text alone; `{}` says that nobody could look."""
