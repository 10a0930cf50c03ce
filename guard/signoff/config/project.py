"""A project's `.vendo` folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from signoff_connectors.errors import ConfigError

_USUAL = ".vendo"


@dataclass(frozen=True)
class Project:
    """A project's .vendo folder."""

    folder: Path

    @property
    def settings_file(self) -> Path:
        """The path of guard.json."""
        return self.folder / "guard.json"

    @property
    def policy_file(self) -> Path:
        """The path of policy.cedar."""
        return self.folder / "policy.cedar"

    @property
    def overrides_file(self) -> Path:
        """The path of overrides.json."""
        return self.folder / "overrides.json"

    @property
    def files(self) -> list[Path]:
        """The files that tell the guard what to do, whether or not they exist."""
        registry = self.folder / "registry.json"
        return [self.settings_file, self.policy_file, self.overrides_file, registry]

    @property
    def data(self) -> Path:
        """The path of the private data folder."""
        return self.folder / "data"

    @property
    def database_note(self) -> Path:
        """The path of the file that names the database, if only the environment gave it."""
        return self.data / "database"

    @property
    def has_rules(self) -> bool:
        """Whether any of its files exists."""
        return any(map(os.path.lexists, self.files))

    def check_is_meant(self) -> None:
        """Raise `ConfigError` for a likely slip, after which a guard would have the defaults."""
        folder, inner = self.folder, Project(self.folder / _USUAL)
        if self.has_rules:
            return
        if inner.has_rules and not (self.data / "signoff.db").exists():
            raise ConfigError(f"{folder} holds no guard's files. Did you mean {inner.folder}?")
        if folder == Path(_USUAL) and not folder.exists():
            for above in (Project(parent / _USUAL) for parent in Path.cwd().parents):
                if above.has_rules:
                    raise ConfigError(
                        f"There is no {_USUAL} in {Path.cwd()}. Did you mean {above.folder}?"
                        " For a separate guard, run `signoff init` here"
                    )

    def make_data_folder(self) -> None:
        """Create the data folder, private and ignored by git. Raises `ConfigError`."""
        try:
            self.data.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not (ignore := self.data / ".gitignore").exists():
                ignore.write_text("*\n")
        except OSError as error:
            raise ConfigError(f"{self.data}: cannot be created: {error.strerror}") from error
