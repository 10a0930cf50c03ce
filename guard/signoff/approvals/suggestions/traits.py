"""A call as the flat set of values that a rule can bound."""

from collections.abc import Iterator
from decimal import Decimal
from enum import Enum
from typing import Any

from signoff.policy import Request
from signoff.policy.shapes import Shape
from signoff.policy.syntax import EFFECT, FACTS, INPUT, Path
from signoff.policy.values import ESCAPE_KEY, Inexact, convert
from signoff_audit.events import Event
from signoff_audit.redaction import MASK

Traits = dict[Path, Any]
"""Each value is a bool, an int, a `Decimal`, text, a set of these, or a `Mark`."""

RISK: Path = ("resource", "risk")
SECRETS: Path = ("resource", "reveals_secrets")
_DEEPEST = 6


class Mark(Enum):
    """What stands for a value that is not a plain one."""

    RECORD = "Its keys are traits of their own."
    ODD = "No rule can bound it, and none that bounds its place lets it through."
    UNKNOWN = "It was masked or erased, and so could be anything."


def traits_of(decision: Event, request: Request | None, arguments: Shape) -> Traits:
    """Return what a rule could test of a call.

    Without a request, only what outlasts an erasure is known.
    """
    traits: Traits = {INPUT: Mark.UNKNOWN, FACTS: Mark.UNKNOWN}
    if request:
        facts = Shape.of(request.facts_schema)
        traits |= _flatten(convert(request.args, arguments), arguments, INPUT)
        traits |= _flatten(convert(request.facts, facts), facts, FACTS)
    if not (effect := decision.detail.get("effect")):
        return traits | dict.fromkeys((EFFECT, RISK, SECRETS), Mark.UNKNOWN)
    traits |= {RISK: decision.risk, SECRETS: decision.detail.get("revealsSecrets", False)}
    traits |= {
        (*EFFECT, k): _plain(v)
        for k, v in (request.effect.to_json() if request else effect).items()
    }
    return traits if request else traits | {EFFECT: Mark.UNKNOWN}


def value_at(traits: Traits, path: Path) -> Any:
    """The value, or None if the call has none there."""
    if path in traits:
        return traits[path]
    is_unknown = any(traits.get(path[:n]) is Mark.UNKNOWN for n in range(2, len(path)))
    return Mark.UNKNOWN if is_unknown else None


def members(value: Any) -> frozenset[Any]:
    """A set's members. Any other value stands for itself."""
    return value if isinstance(value, frozenset) else frozenset([value])


def _flatten(value: Any, shape: Shape, path: Path) -> Iterator[tuple[Path, Any]]:
    if not isinstance(value, dict) or "__extn" in value:
        yield path, _plain(value)
    elif any(MASK in key for key in value):
        yield path, Mark.UNKNOWN
    else:
        strangers = set() if shape.is_open else value.keys() - shape.names
        is_nameless = any(isinstance(k, Inexact) or ESCAPE_KEY.fullmatch(k) for k in value)
        is_deep = len(path) > _DEEPEST
        yield path, Mark.ODD if strangers or is_nameless or is_deep else Mark.RECORD
        for key, item in () if is_deep else value.items():
            yield from _flatten(item, shape.field(key), (*path, key))


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return Decimal(value["__extn"]["arg"]) if "__extn" in value else Mark.ODD
    if isinstance(value, list):
        items = [Mark.ODD if isinstance(item, list) else _plain(item) for item in value]
        if Mark.UNKNOWN in items:
            return Mark.UNKNOWN
        return Mark.ODD if Mark.ODD in items or len(set(map(type, items))) > 1 else frozenset(items)
    if isinstance(value, str) and MASK in value:
        return Mark.UNKNOWN
    return Mark.ODD if isinstance(value, Inexact) else value
