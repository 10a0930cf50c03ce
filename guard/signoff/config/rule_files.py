"""The policy and the overrides, as their files now stand.

Half a file can be a valid one, and a file can be lost. Neither may loosen the rules:

- A file that was moved into place applies at once.
- One that was written in place applies together with the version before it, the stricter winning,
  until it has been quiet for two seconds.
- The last version of a missing file stays. After two seconds, the defaults apply with it.
- The last good version of a broken file stays.
"""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, Generic, TypeVar

from signoff.base.digests import sha256
from signoff.config.file_watch import FileWatch
from signoff.config.project import Project
from signoff.policy import DEFAULT_POLICY, Policy
from signoff_connectors.errors import ConfigError
from signoff_connectors.files import read_text
from signoff_overrides import Overrides, parse_overrides, read_overrides
from signoff_overrides.merging import stricter

T = TypeVar("T")

MISSING = (
    "is missing, and what it forbade stays forbidden."
    " Put it back, or run `signoff policy reset` to go on with the defaults"
)


@dataclass(frozen=True, eq=False)
class Rules:
    """One version of the policy and the overrides."""

    policy: Policy
    overrides: Overrides
    further_policies: tuple[Policy, ...] = ()
    """A call must satisfy these too, while the policy's file is half-written or missing."""

    @cached_property
    def overrides_hash(self) -> str:
        """What the log cites these overrides by."""
        return sha256(self.overrides.to_text())


def read_policy(file: Path) -> Policy:
    """Parse a policy file. Raises `ConfigError`."""
    return Policy(read_text(file), source=str(file))


class RuleFiles:
    """Follows a project's files. Creating one raises `ConfigError` if either is broken."""

    def __init__(self, project: Project) -> None:
        self.project, self.folder = project, os.path.realpath(project.folder)
        self._policy = _Versions(
            project.policy_file, read_policy, Policy, lambda policy: policy.text, DEFAULT_POLICY
        )
        self._overrides = _Versions(
            project.overrides_file,
            read_overrides,
            lambda text: parse_overrides(text.encode(), project.overrides_file),
            Overrides.to_text,
            Overrides().to_text(),
        )
        self._files: dict[str, _Versions[Any]] = {
            "policy": self._policy,
            "overrides": self._overrides,
        }
        self._reloading = threading.Lock()
        self.faults: dict[Path, str] = {}
        """The files that are broken or missing now, whose last good versions stay in force."""
        self._texts = self._texts_in_force()
        self.rules = self._combine()

    @property
    def settled(self) -> dict[str, str]:
        """The last whole text of `policy` and `overrides`, where that is not the default."""
        files = self._files.items()
        return {kind: file.settled for kind, file in files if file.settled != file.default}

    def continue_from(self, settled: dict[str, str] | None) -> None:
        """Take what was `settled` before this guard started, or None if no guard ever has."""
        with self._reloading:
            for kind, file in self._files.items():
                file.continue_from(None if settled is None else settled.get(kind, file.default))
            self._update()

    def reload(self) -> list[str] | None:
        """Read the files that have changed. Returns new faults, or None if another thread reads."""
        if not self._reloading.acquire(blocking=False):
            return None
        try:
            if not self._policy.reload() | self._overrides.reload():
                return []
            self._update()
            known = self.faults.values()
            files = self._files.values()
            self.faults = {file.watch.file: fault for file in files if (fault := file.fault)}
            return [fault for fault in self.faults.values() if fault not in known]
        finally:
            self._reloading.release()

    def _update(self) -> None:
        texts = self._texts_in_force()
        if texts != self._texts:
            self._texts, self.rules = texts, self._combine()

    def _texts_in_force(self) -> tuple[list[str], list[str]]:
        return list(self._policy.in_force), list(self._overrides.in_force)

    def _combine(self) -> Rules:
        policy, *further = self._policy.in_force.values()
        return Rules(policy, reduce(stricter, self._overrides.in_force.values()), tuple(further))


class _Versions(Generic[T]):
    """The versions of one file that apply."""

    def __init__(
        self,
        file: Path,
        read: Callable[[Path], T],
        parse: Callable[[str], T],
        text_of: Callable[[T], str],
        default: str,
    ) -> None:
        self.watch, self.default = FileWatch(file), default
        self._read, self._parse, self._text_of = read, parse, text_of
        self.watch.look()
        first = parse(default) if self.watch.is_missing else read(file)
        self.in_force = {text_of(first): first}
        """By their texts. The first is the last one known to be whole."""
        self._draft: T | None = None
        self._error: str | None = None

    @property
    def settled(self) -> str:
        return next(iter(self.in_force))

    @property
    def fault(self) -> str | None:
        is_lost = self.watch.is_missing and self.watch.is_quiet and len(self.in_force) > 1
        return f"{self.watch.file} {MISSING}" if is_lost else self._error

    def continue_from(self, before: str | None) -> None:
        watch, found = self.watch, self.in_force[self.settled]
        is_whole = watch.arrived_whole or watch.is_quiet
        if watch.is_missing:
            self._settle(self._parse(self.default if before is None else before))
        elif before != self.settled and not (is_whole and watch.is_as_seen()):
            # Programs write a new project's files and open its guard at once.
            if before is None and not watch.has_writer():
                return
            self._settle(self._parse(self.default if before is None else before))
            self._add_draft(found)

    def reload(self) -> bool:
        """False if nothing can have changed: neither the file, nor what time does to it."""
        watch = self.watch
        if watch.look():
            self._read_again()
        elif self._draft is None and (not watch.is_missing or [*self.in_force] == [self.default]):
            return False
        if self._draft is not None and watch.is_quiet and watch.is_as_seen():
            self._settle(self._draft)
        if watch.is_missing and watch.is_quiet and self.default not in self.in_force:
            self.in_force[self.default] = self._parse(self.default)
        return True

    def _read_again(self) -> None:
        self._draft = self._error = None
        if self.watch.is_missing:
            return
        try:
            found = self._read(self.watch.file)
        except ConfigError as error:
            self._error = str(error)
            return
        # It may have been written to between the look and the reading.
        if self.watch.arrived_whole and self.watch.is_as_seen():
            self._settle(found)
        else:
            self._add_draft(found)

    def _settle(self, version: T) -> None:
        self.in_force, self._draft = {self._text_of(version): version}, None

    def _add_draft(self, draft: T) -> None:
        """Earlier drafts stay, since one may be whole, unless this one carries on from them."""
        text, settled = self._text_of(draft), self.settled
        self.in_force = {
            earlier: version
            for earlier, version in self.in_force.items()
            if earlier == settled or not text.startswith(earlier)
        } | {text: draft}
        self._draft = draft
