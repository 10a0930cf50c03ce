"""Masking and encoding what the log and the queue keep of a call and its outcome."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from signoff.model.calls import CheckedCall, Record
from signoff.model.encoded import Encoded
from signoff.model.local_time import utc_offset
from signoff_audit.credentials import MASK
from signoff_audit.encoding import encode
from signoff_audit.redaction import Redactor, credentials_in
from signoff_connectors.contract import Json, ToolOutcome
from signoff_connectors.errors import SignoffError
from signoff_connectors.outputs import as_text
from signoff_connectors.pieces import encoded

MAX_OUTPUT = 64 * 1024

# The rest of an effect is the model's own text, which may be personal.
_LASTING_EFFECT = ("understood", "protected", "commands", "scope", "runs_code")
# Readers take these keys of an event's detail for the guard's word, on any kind of event.
_OWN_KEYS = {
    *("action", "approvalId", "callKey", "cause", "decision", "durationMs", "errorCode", "state"),
    *("approvalsNeeded", "approvers", "grantId", "grantIds", "voter", "waitedMs", "reported"),
    *("connector", "toolkit", "origin", "openWorld", "revealsSecrets", "riskReason", "riskSource"),
    *("definitionHash", "overridesHash", "policyHash", "policyIds", "settingsHash"),
    *("choosesHost", "untrusted", "effect", "limits", "run", "prompted"),
    *("overrules", "provisional", "amends", "amendedBy"),
}


@dataclass(slots=True)
class Result:
    """An outcome, redacted and encoded for the queue and the log."""

    outcome: ToolOutcome
    stored: Encoded[ToolOutcome]
    detail: Json
    payload: bytes
    shown: Encoded[ToolOutcome] | None = None
    """The outcome with no output and its texts masked, if it holds a secret."""


@dataclass(frozen=True)
class Masking:
    """The part of `Journal` that takes as long as a call is large, and so precedes the lock."""

    redactor: Redactor

    def redact(self, text: str) -> str:
        """Text from outside, made fit to store or show."""
        if not isinstance(text, str):
            raise SignoffError(f"A reason or comment must be text, not {type(text).__name__}")
        return self.redactor.text(as_text(text))

    def comment(self, text: str, args: Json | None) -> str:
        """What a person said of a call, without the credentials in its arguments."""
        return self._knowing(credentials_in(args)).redact(text).strip()

    def request(self, record: Record, now: float, zone: str | None = None) -> bytes:
        """A decision's payload: all that Cedar saw, so that the call can be judged again later."""
        call, ctx = record.request, record.ctx
        said = {
            "defaults": call.defaults,
            "facts": call.facts,
            "preview": call.preview,
            "intent": ctx.intent,
            "metadata": ctx.metadata,
            "display": ctx.principal.display,
            "attributes": ctx.principal.attributes,
            "grant": ctx.grant,
            "workspace": ctx.workspace,
            "cwd": ctx.cwd,
        }
        payload = {"args": self.redactor.value(call.args)}
        if any(said.values()):
            payload |= self.redactor.value(without_blanks(said))
        if call.reading:
            payload |= self._reading(call, is_masked=payload["args"] != call.args)
        if call.facts_schema:
            payload["factsSchema"] = call.facts_schema
        payload["now"] = now
        if offset := utc_offset(zone, now):
            payload["utcOffset"] = offset
        return encoded(payload, encode)

    def result(
        self, outcome: ToolOutcome, args: Json | None = None, *, refused: bool = False
    ) -> Result:
        """Credentials in `args` are masked where the outcome echoes them.

        A `refused` call has no decision in the log, so its arguments are logged here.
        """
        if args and refused:
            # Arguments keep their echoes, or a model could hide one by calling it a password too.
            sent = self._excerpt("args", args)
            return self._result(outcome, self.redactor.value(outcome.output), sent)
        wary = self._knowing(credentials_in(args))
        return wary._result(outcome, wary.redactor.value(outcome.output))

    def execution(self, record: Record, outcome: ToolOutcome) -> Result:
        """What a tool answered. If that holds a secret, the queue gets it without."""
        call = record.request if record.checked else None
        secrets = list(credentials_in(call.args)) if call else []
        for each in record.credentials:
            secrets += credentials_in(each, not isinstance(each, dict))
        wary = self._knowing(secrets) if secrets else self
        reveals = call is not None and call.tool.reveals_secrets
        output = _blanked(outcome.output) if reveals else outcome.output
        if record.is_unasked_read:
            return wary._result(outcome, wary.redactor.start(output, MAX_OUTPUT))
        # First, or other callers would wait for this one pass and then at once for its commit.
        stored = Encoded(ToolOutcome, outcome)
        stored.text()
        # The queue keeps all of it, so a secret counts even where the log would never show it.
        output = wary.redactor.value(output)
        result = wary._result(outcome, output)
        result.stored = stored
        if (texts := wary._masked_texts(outcome)) or output != outcome.output:
            shown = outcome.model_copy(update={**texts, "output": None})
            result.shown = Encoded(ToolOutcome, shown)
            result.shown.text()
        return result

    def _knowing(self, secrets: Iterable[str]) -> "Masking":
        return Masking(self.redactor.knowing(secrets))

    def _masked_texts(self, outcome: ToolOutcome) -> Json:
        """The reason and the error with their secrets masked, of those that hold any."""
        reason, error, masked = outcome.reason, outcome.error, dict[str, Any]()
        if reason and (text := self.redactor.text(reason)) != reason:
            masked["reason"] = text
        if error and (text := self.redactor.text(error.message)) != error.message:
            masked["error"] = error.model_copy(update={"message": text})
        return masked

    def _result(self, outcome: ToolOutcome, output: Any, more: Json | None = None) -> Result:
        """Everything is masked before it is cut, since half a secret is not recognised."""
        reason = outcome.connect.message if outcome.connect else outcome.reason
        error, payload = outcome.error, dict[str, Any]()
        if error or reason:
            said = self._redact({"error": error and error.message, "reason": reason})
            payload = {name: text[:MAX_OUTPUT] for name, text in said.items()}
        payload |= more or {}
        if outcome.output is not None:
            payload |= _cut("output", outcome.output, output)
        detail: Json = {}
        if outcome.detail:
            theirs: Json = self.redactor.value(outcome.detail)
            detail = {key: value for key, value in theirs.items() if key not in _OWN_KEYS}
            detail["reported"] = {key: value for key, value in theirs.items() if key in _OWN_KEYS}
        detail["errorCode"] = error and self.redactor.known(error.code)
        detail["cause"], detail["provisional"] = outcome.cause, outcome.provisional or None
        return Result(outcome, Encoded(ToolOutcome, outcome), detail, encode(payload))

    def _lasting_effect(self, record: Record) -> Json | None:
        if not (reading := record.request.reading):
            return None
        effect = {k: v for k, v in reading.effect.to_json().items() if k in _LASTING_EFFECT}
        if reading.effect.commands:
            effect["commands"] = list(map(self.redactor.known, reading.effect.commands))
        return effect

    def _reading(self, call: CheckedCall, is_masked: bool) -> Json:
        """Reading cuts values up and changes their case, after which no secret would be known."""
        assert call.reading
        reading, masked = call.reading, encode(self.redactor.value(call.args)).decode().lower()

        def kept(text: str, *parts: str) -> str:
            is_safe = not is_masked or all(part.lower() in masked for part in parts or [text])
            return self.redactor.text(text) if is_safe else MASK

        effect = {k: v for k, v in reading.effect.to_json().items() if k not in _LASTING_EFFECT}
        paths = [
            {"path": kept(each.path, each.path.rpartition("/")[2]), "access": each.access}
            for each in reading.paths
        ]
        said = {
            "effect": {name: list(map(kept, values)) for name, values in effect.items()},
            "paths": paths,
            "sentence": None if is_masked else self.redactor.text(reading.sentence),
            "place": None if is_masked else self.redactor.value(call.place),
        }
        return without_blanks(said)

    def _excerpt(self, name: str, value: Any) -> Json:
        return _cut(name, value, self.redactor.start(value, MAX_OUTPUT))

    def _redact(self, fields: Json) -> Json:
        present = without_blanks(fields)
        targets = {"targets": list(map(self.redactor.known, present.pop("targets", ())))}
        return {**self.redactor.value(present), **without_blanks(targets)}


def _cut(name: str, value: Any, redacted: Any) -> Json:
    data = encoded(redacted, encode)
    if len(data) <= MAX_OUTPUT:
        return {name: redacted}
    whole = encoded(value, encode)
    return {
        f"{name}Text": data[:MAX_OUTPUT].decode(errors="ignore"),
        f"{name}Bytes": len(whole),
        f"{name}Digest": hashlib.sha256(whole).hexdigest(),
    }


def _blanked(value: Any) -> Any:
    """The keys of an output without its values."""
    if isinstance(value, dict):
        return {key: _blanked(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_blanked, value))
    return value if value is None or isinstance(value, bool) else MASK


def without_blanks(fields: Json) -> Json:
    """The fields that hold something. Zero and false do."""
    return {key: value for key, value in fields.items() if value or value == 0}
