"""What a tool's name says about its risk."""

import re

from signoff_connectors.contract import Json, Risk

SEVERITY: dict[Risk, int] = {"read": 0, "write": 1, "destructive": 2}

_VERBS: dict[Risk, set[str]] = {
    "destructive": {"delete", "remove", "refund", "transfer", "execute", "run"},
    "write": {"create", "write", "update", "edit", "move", "send", "set", "add"},
    "read": {"get", "list", "read", "search"},
}


def _words(slug: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", slug)]


def read_slug(slug: str, input_schema: Json) -> tuple[Risk | None, str]:
    for risk, verbs in _VERBS.items():
        for word in _words(slug):
            if word in verbs:
                return risk, f'its name says "{word}"'
    return None, "its name has no known verb"


def reveals_secrets(slug: str) -> bool:
    return not {"env", "secret"}.isdisjoint(_words(slug))
