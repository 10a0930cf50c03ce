"""Verifying a bundle, offline and in constant memory.

A whole bundle is hashed up to its checkpoint's root. In a partial one each event has its own
proof, and a period is complete when the proven events on either side of it lie outside it.
"""

import re
from base64 import b64decode
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import TypeVar

from signoff_audit import bundle, merkle
from signoff_audit.bundle import Manifest
from signoff_audit.checkpoints import read_checkpoint, read_note
from signoff_audit.encoding import decode
from signoff_audit.errors import BadNote
from signoff_audit.events import timestamp
from signoff_audit.merkle import Frontier, leaf_hash
from signoff_audit.notes import Checkpoint, LogKey, VerifierKey
from signoff_audit.verification.contents import Contents, parse_event
from signoff_audit.verification.findings import Findings, Progress, Verification
from signoff_audit.verification.tenant import Numbering
from signoff_connectors.contract import Json
from signoff_connectors.errors import ConfigError
from signoff_connectors.files import read_model

T = TypeVar("T")

_LONGEST_LINE = 128 * 1024 * 1024
_SINCE = "the checkpoint given"


class _Stopped(Exception):
    """Lines no longer pair with their indexes, so every later check would fail for no reason."""


def verify_bundle(
    folder: Path,
    *,
    key: VerifierKey | None = None,
    since: Checkpoint | None = None,
    progress: Progress | None = None,
) -> Verification:
    """Verify a bundle. Raises `ConfigError` if `folder` is none.

    `key` is the verifier key to trust, and `since` a checkpoint that the log must extend.
    """
    if not any((folder / name).is_file() for name in (bundle.CHECKPOINT, bundle.EVENTS)):
        raise ConfigError(
            f"{folder}: is not a bundle. Name the unpacked folder that holds {bundle.EVENTS}"
        )
    findings = Findings(since=since)
    try:
        keys = _read_keys(folder)
        findings.check_keys(keys, key)
        findings.head = head = read_checkpoint(folder / bundle.CHECKPOINT)
        if not head.is_signed_by(keys[-1].key):
            findings.fail("the checkpoint was changed, or is not signed by the bundle's key")
        if since and not findings.is_from_this_log(since, keys, _SINCE):
            since = None
        reader = _Reader(folder, findings, head, since, progress)
        if (folder / bundle.PROOFS).exists():
            reader.check_partial()
        else:
            reader.check_whole()
        reader.finish()
    except ConfigError as unreadable:
        findings.fail(str(unreadable))
    except _Stopped:
        findings.notices.append("The events after the one out of place were not checked.")
    return findings.result()


def _lines(path: Path) -> Iterator[bytes]:
    """Lines without their ends. A copy made on Windows may have gained a BOM and CRLF."""
    try:
        with path.open("rb") as file:
            if file.read(len(BOM_UTF8)) != BOM_UTF8:
                file.seek(0)
            while line := file.readline(_LONGEST_LINE):
                if text := line.rstrip(b"\r\n"):
                    yield text
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}") from error


def _records(path: Path, read: Callable[[Json], T]) -> Iterator[T]:
    """The lines of a file that may be absent."""
    for number, line in enumerate(_lines(path) if path.exists() else (), 1):
        try:
            yield read(decode(line))
        except (ValueError, TypeError, KeyError, AttributeError, BadNote) as error:
            raise ConfigError(f"{path}: line {number} is malformed") from error


def _read_keys(folder: Path) -> list[LogKey]:
    def log_key(record: Json) -> LogKey:
        handover = record.get("handover")
        return LogKey(VerifierKey.parse(record["verifierKey"]), handover and str(handover))

    try:
        current = VerifierKey.parse(read_note(folder / bundle.KEY))
    except BadNote as error:
        raise ConfigError(f"{folder / bundle.KEY}: {error}") from error
    keys = list(_records(folder / bundle.KEYS, log_key))
    return keys if keys and keys[-1].key == current else [LogKey(current)]


def _payload(record: Json) -> tuple[int, bytes, bytes]:
    return int(record["index"]), b64decode(record["salt"]), record["payload"].encode()


def _proof(record: Json) -> tuple[int, list[bytes]]:
    return int(record["index"]), [b64decode(step) for step in record["proof"]]


class _Reader:
    def __init__(
        self,
        folder: Path,
        findings: Findings,
        head: Checkpoint,
        since: Checkpoint | None,
        progress: Progress | None,
    ) -> None:
        self._folder, self._findings, self._head = folder, findings, head
        self._since, self._progress = since, progress
        self._roots = {0: merkle.EMPTY_ROOT, head.size: head.root}
        self._contents = Contents(findings)
        self._payloads = _records(folder / bundle.PAYLOADS, _payload)
        self._payload = next(self._payloads, None)

    def _check(self, event: Json) -> None:
        index, salt, text = event["index"], None, None
        while self._payload and self._payload[0] <= index:
            if self._payload[0] == index and text is None:
                _, salt, text = self._payload
            else:
                self._stray_payload(self._payload[0])
            self._payload = next(self._payloads, None)
        self._contents.check(index, event, salt, text)
        self._findings.events += 1
        if self._progress and self._findings.events % 1024 == 0:
            self._progress(index, self._head.size)

    def _stray_payload(self, index: int) -> None:
        # The payload of an event that has already failed is left over too.
        if not self._findings.problems:
            self._findings.fail("has a payload that is repeated, out of order or alone", index)

    def check_whole(self) -> None:
        tree, since_size = Frontier(), self._since.size if self._since else None
        for raw in _lines(self._folder / bundle.EVENTS):
            event = parse_event(raw)
            if event is None or event["index"] != tree.size or tree.size >= self._head.size:
                self._misplaced(event, tree.size)
                raise _Stopped
            self._check(event)
            tree.add(leaf_hash(raw))
            if tree.size == since_size:
                self._roots[tree.size] = tree.root()
        if tree.size < self._head.size:
            signed = f"{self._head.size:,} events were signed"
            self._findings.fail(f"missing: the bundle ends before it, but {signed}", tree.size)
        elif tree.root() != self._head.root:
            self._blame()

    def _misplaced(self, event: Json | None, index: int) -> None:
        if event is None:
            self._findings.fail("was changed: it is not a well-formed event", index)
        elif index >= self._head.size:
            self._findings.fail("was added: the checkpoint does not cover it", index)
        else:
            self._findings.fail(
                f"missing or out of place: the line for it holds event {event['index']}", index
            )

    def _blame(self) -> None:
        """The list of leaf hashes names the changed events, if it gives the signed root itself."""

        def leaves() -> Iterator[bytes]:
            return map(b64decode, _lines(self._folder / bundle.LEAVES))

        with suppress(ConfigError, ValueError):
            if merkle.root_of(leaves()) == self._head.root:
                events = _lines(self._folder / bundle.EVENTS)
                for index, (raw, leaf) in enumerate(zip(events, leaves(), strict=True)):
                    if leaf_hash(raw) != leaf:
                        self._findings.fail("was changed: it is not what was signed", index)
                return
        self._findings.fail("the events are not those that were signed: they give another root")

    def check_partial(self) -> None:
        self._findings.scope = "selection"
        proofs = _records(self._folder / bundle.PROOFS, _proof)
        edges: list[Json] = []
        gap, numbering = None, Numbering()
        for raw, proof in zip_longest(_lines(self._folder / bundle.EVENTS), proofs):
            event = parse_event(raw) if raw else None
            if event is None or proof is None or event["index"] != proof[0]:
                index = proof[0] if proof else event and event["index"]
                self._findings.fail("missing, changed or without its proof", index or 0)
                raise _Stopped
            previous = edges[-1]["index"] if edges else None
            if previous is not None and event["index"] <= previous:
                self._findings.fail("is repeated or out of order", event["index"])
                raise _Stopped
            if self._is_proven(leaf_hash(raw), *proof):
                self._check(event)
                numbering.add(event)
                edges[1:] = [event]
                if gap is None and previous is not None and event["index"] > previous + 1:
                    gap = previous + 1
        support, manifest = list(self._support()), self._manifest()
        times = {event["index"]: event["at"] for event in support}
        if manifest and manifest.complete_for:
            numbering.check(self._findings, manifest, support, self._head.size)
        elif manifest is None or manifest.filters:
            self._findings.notices.append(
                "This is a selection. Each event is proved to be in the log, but not that no"
                " other event matches the filter. Export a period to prove that."
            )
        elif gap is not None:
            self._findings.fail("missing from the period that the bundle claims to hold", gap)
        else:
            self._check_period(manifest, [event["index"] for event in edges], times)

    def _manifest(self) -> Manifest | None:
        path = self._folder / bundle.MANIFEST
        return read_model(path, Manifest) if path.exists() else None

    def _check_period(self, manifest: Manifest, edges: list[int], times: dict[int, str]) -> None:
        """Times never decrease, so the events next to an unbroken run show that it is all."""
        start, end = (moment and timestamp(moment) for moment in (manifest.start, manifest.end))
        earlier = [index for index, at in times.items() if start and at < start]
        later = [index for index, at in times.items() if end and at >= end]
        first, stop = max(earlier, default=-1) + 1, min(later, default=self._head.size)
        held = range(edges[0], edges[-1] + 1) if edges else range(first, first)
        if held.start > first or held.stop < stop:
            missing = first if held.start > first else held.stop
            self._findings.fail("missing from the period that the bundle claims to hold", missing)
            return
        self._findings.scope = "period"
        until = end if later else "the checkpoint was signed"
        self._findings.notices.append(
            f"The bundle holds every event from {start or 'the start of the log'} until {until}."
        )

    def _is_proven(self, leaf: bytes, index: int, proof: list[bytes]) -> bool:
        head = self._head
        if not merkle.proves_inclusion(leaf, index, head.size, proof, head.root):
            self._findings.fail("was changed: its proof does not lead to the signed root", index)
            return False
        if self._since and self._since.size == index + 1:
            self._roots[index + 1] = merkle.root_up_to(leaf, index, head.size, proof)
        return True

    def _support(self) -> Iterator[Json]:
        """Each proven event that is outside the selection. Another tenant's is only a hash."""

        def read(record: Json) -> tuple[bytes, bytes, int, list[bytes]]:
            raw = record.get("event", "").encode()
            return raw, leaf_hash(raw) if raw else b64decode(record["leaf"]), *_proof(record)

        for raw, leaf, index, proof in _records(self._folder / bundle.SUPPORT, read):
            if self._is_proven(leaf, index, proof) and (event := parse_event(raw)):
                self._contents.note_action(event)
                # What an erasure lists can be long, and is not needed again.
                event.get("detail", {}).pop("ranges", None)
                yield event

    def finish(self) -> None:
        if self._payload:
            self._stray_payload(self._payload[0])
        manifest = self._manifest() or Manifest()
        is_filtered = self._findings.scope in ("tenant", "selection")
        self._contents.finish(self._document, manifest.may_lack(is_filtered=is_filtered))
        if self._since is None:
            return
        if self._since.size in self._roots or self._since.size > self._head.size:
            self._findings.check_extends(self._since, self._roots.get(self._since.size), _SINCE)
        elif self._findings.scope != "whole":
            self._findings.fail(
                f"this partial bundle cannot show that the log extends {_SINCE}. Ask for one"
                " exported with --extends and that checkpoint"
            )

    def _document(self, digest: str) -> bytes | None:
        if re.fullmatch("[0-9a-f]{64}", digest):
            for suffix in bundle.DOCUMENT_SUFFIXES:
                if (path := self._folder / bundle.DOCUMENTS / (digest + suffix)).is_file():
                    return path.read_bytes()
        return None
