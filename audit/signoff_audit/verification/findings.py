"""What a verification found, and the checks on keys that a database and a bundle share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from signoff_audit.notes import Checkpoint, LogKey, VerifierKey, vouches_for_last
from signoff_audit.queries import Progress as Progress
from signoff_connectors.contract import Model

Scope = Literal["whole", "period", "tenant", "selection"]

_MOST_PROBLEMS = 20


class Problem(Model):
    """One fault that a verification found."""

    message: str
    index: int | None = None
    """The first event that it concerns."""

    def __str__(self) -> str:
        return self.message if self.index is None else f"event {self.index}: {self.message}"


class Verification(Model):
    """The result of verifying a log or a bundle."""

    ok: bool
    scope: Scope
    """A `selection` is only proved to be in the log. The others are proved complete."""
    events: int
    payloads: int
    erased: int
    """Payloads that are gone, each by a logged erasure."""
    withheld: int = 0
    """Payloads that a bundle was exported without."""
    unsigned: int
    """Events after the last checkpoint. Nothing vouches for them yet."""
    checkpoint: str | None = None
    extends: str | None = None
    """The earlier checkpoint that was given, if the log is proved to extend it."""
    verifier_key: str | None = None
    key_pinned: bool
    pinned_key: str | None = None
    """The key that was given. After a handover it is not `verifier_key`."""
    first_bad_index: int | None = None
    problems: list[Problem]
    """The first few, in order of index."""
    problem_count: int
    notices: list[str]


@dataclass
class Findings:
    """Collects counts, problems and notices during a verification."""

    scope: Scope = "whole"
    events: int = 0
    payloads: int = 0
    erased: int = 0
    withheld: int = 0
    unsigned: int = 0
    head: Checkpoint | None = None
    key: VerifierKey | None = None
    pinned: VerifierKey | None = None
    since: Checkpoint | None = None
    problems: list[Problem] = field(default_factory=list)
    problem_count: int = 0
    notices: list[str] = field(default_factory=list)

    def fail(self, message: str, index: int | None = None) -> None:
        """Record a problem. Only the first few by index are kept, and all are counted."""
        self.problem_count += 1
        self.problems.append(Problem(message=message, index=index))
        self.problems.sort(key=lambda problem: -1 if problem.index is None else problem.index)
        del self.problems[_MOST_PROBLEMS:]

    def check_keys(self, keys: Sequence[LogKey], pinned: VerifierKey | None) -> None:
        """Record a problem unless `pinned` is the log's key or has handed over to it."""
        self.key, self.pinned = keys[-1].key, pinned
        if pinned is None:
            self.notices.append(
                "The verifier key was taken on trust from what it verifies. To rule out a log"
                " rebuilt under another key, pin one that you got earlier with --key."
            )
        elif not vouches_for_last(pinned, keys):
            self.fail(
                f"the log is signed with the key {self.key}, which is neither the pinned key nor"
                " one that it handed over to"
            )
        elif pinned != self.key:
            self.notices.append(f"The pinned key has handed over to {self.key}.")

    def is_from_this_log(self, earlier: Checkpoint, keys: Sequence[LogKey], name: str) -> bool:
        """Whether a key of this log signed `earlier`. If not, record a problem."""
        if any(earlier.is_signed_by(each.key) for each in keys):
            return True
        self.fail(
            f"{name} is not signed by any key of this log: it belongs to another log, or this one"
            " was rebuilt under another key, or restored from before its key was replaced"
        )
        return False

    def check_extends(self, earlier: Checkpoint, root: bytes | None, name: str) -> None:
        """Record a problem unless `root`, the log's root at that size, is that of `earlier`."""
        if root is None:
            self.fail(
                f"missing, though {name} covers {earlier.size:,} events: the log was cut short or"
                " an older copy was restored",
                self.events if self.scope == "whole" or not self.head else self.head.size,
            )
        elif root != earlier.root:
            self.fail(
                f"the first {earlier.size:,} events are not those of {name}: history was"
                " rewritten, or went on from an older copy"
            )

    def result(self) -> Verification:
        """Return what was found."""
        indexes = (problem.index for problem in self.problems if problem.index is not None)
        return Verification(
            ok=not self.problems,
            scope=self.scope,
            events=self.events,
            payloads=self.payloads,
            erased=self.erased,
            withheld=self.withheld,
            unsigned=self.unsigned,
            checkpoint=self.head.note if self.head else None,
            extends=self.since.note if self.since and not self.problems else None,
            verifier_key=str(self.key) if self.key else None,
            key_pinned=self.pinned is not None,
            pinned_key=str(self.pinned) if self.pinned else None,
            first_bad_index=next(indexes, None),
            problems=self.problems,
            problem_count=self.problem_count,
            notices=self.notices,
        )
