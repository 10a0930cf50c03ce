"""One open guard, among those that share a database."""

import os
import platform
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from signoff.base import clock
from signoff.base.digests import digest


@dataclass(frozen=True)
class Replica:
    """One open guard. Its `name` is its folder's, which a restart keeps, and then its own."""

    name: str
    opened_at: float

    @classmethod
    def opening(cls, folder: Path) -> Self:
        """The guard that is opening on this machine's `folder`."""
        return cls(
            f"{digest(platform.node(), str(folder))[:12]}/{os.urandom(6).hex()}", clock.now()
        )

    def succeeds(self, name: str, moment: float) -> bool:
        """Whether this is the named guard, or was opened on its folder after `moment`."""
        is_same_folder = name.partition("/")[0] == self.name.partition("/")[0]
        return name == self.name or (is_same_folder and self.opened_at >= moment)
