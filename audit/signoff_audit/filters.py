"""Filters as people type them, in a command or an address."""

from collections.abc import Iterable
from typing import Literal, get_args

from signoff_connectors.errors import ConfigError

Kind = Literal[
    "tool-call",
    "policy-decision",
    "approval",
    "send",
    "settlement",
    "question",
    "config",
    "auth",
    "export",
    "erasure",
]

DEFAULT_TENANT = "(default)"
"""How to show and type the tenant that has no name, since an empty field is no filter."""

STOPPED = {"denied": "deny", "expired": "expire", "cancelled": "cancel", "amended": "amend"}
"""The outcomes of waiting calls that were stopped, and the action of the event that stops each."""

CALL_OUTCOMES = (*STOPPED, "unknown", "approved", "running")
"""Outcomes that a call can have and no event can."""

CHOICES = {
    "risk": ("read", "write", "destructive", "ungraded"),
    "outcome": ("ok", "error", "blocked", "pending-approval", "connect-required", *CALL_OUTCOMES),
    "kind": get_args(Kind),
}


def as_meant(name: str, typed: Iterable[str], label: str) -> list[str]:
    """The values of one filter. Raises `ConfigError`, naming `label`, for one that cannot be."""
    if name == "tenant":
        return ["" if each.strip() == DEFAULT_TENANT else each.strip() for each in typed]
    if name not in CHOICES:
        # A space at either end is nearly always a slip, but a name can have one.
        return list(dict.fromkeys(form for each in typed for form in (each.strip() or each, each)))
    values = [each.strip().lower() for each in typed]
    # A misspelt value would find nothing, which reads as "it never happened".
    if odd := set(values).difference(CHOICES[name]):
        raise ConfigError(f'{label}: "{min(odd)[:64]}" is not one of {", ".join(CHOICES[name])}')
    return values


def person(tenant: str, subject: str | None) -> str:
    """A subject, told apart from those of the same name in other tenants."""
    return f"{subject} ({tenant})" if tenant else subject or ""
