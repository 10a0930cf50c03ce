"""The part of the surface that no type declares: error codes, variables, metrics, keys of the log.

A term is a word that the manual sets as code and that the source holds as a string. That shows only
that the word still exists. What it means is for the tests of its feature.
"""

import ast
import re
from functools import cache

from tests.support.needs import ROOT

PACKAGES = ["audit", "connectors", "guard", "overrides"]
# Examples, and words of other languages, which the source holds by chance.
INCIDENTAL = {
    *("None", "true", "false", "LocalAccount", "VACUUM", "contains", "datetime", "https", "leaf"),
    *("amount", "billing_refund", "customer:42", "send_email", "patterns.toml", "v6.0"),
    *("SIGNOFF_", "conversation_id", "ssh", "rmdir"),
}
_TERM = r"[A-Za-z][\w./:@-]{2,}"


def taught(manual):
    spans = re.findall(r"`([^`\n]+)`", re.sub(r"(?ms)^```.*?^```", "", manual))
    # `context.now` and `detail.ranges` teach their last word, and `@reason("…")` its first.
    words = {re.sub(r"^(context|resource|detail|data)?[.@]|\(\".*", "", span) for span in spans}
    words.update(re.findall(r"\bSIGNOFF_[A-Z_]+|\bsignoff/[a-z]+(?=\")", manual))
    return {word for word in words if re.fullmatch(_TERM, word)} - INCIDENTAL


@cache
def in_source():
    found = set()
    for package in PACKAGES:
        for file in (ROOT / package).rglob("*.py"):
            for node in ast.walk(ast.parse(file.read_text())):
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    found.update([node.value, *_variables(node.value)])
    records = (ROOT / "connectors/signoff_connectors/registry/shipped.json").read_text()
    found.update(_variables(records))
    # Prometheus adds this ending to a counter's name.
    return found | {f"{word}_total" for word in found if word.startswith("signoff_")}


def term_lines(manual, recorded, declared):
    """Words that are `declared` on other lines are left to those, unless they are also codes.

    A term on record stays for as long as the source has it, whatever the manual says by then.
    """
    tables = re.findall(r"(?m)^\|[^|]*\b(?:cause|code|Kind|Cedar)\b.*\n(?:\|.*\n)+", manual)
    terms = (taught(manual) - declared) | taught("\n".join(tables))
    kept = {name.removeprefix("term ") for name in recorded if name.startswith("term ")}
    return {f"term {word}": [] for word in (terms | kept) & in_source()}


def _variables(text):
    return re.findall(r"\$\{([A-Z_]+)", text)
