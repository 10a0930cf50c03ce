"""Slicing, folding, pruning and memory change no answer.

The reference gives Cedar the policy's own text and the whole request, and shares no code with the
engine. Random policies meet random requests from small pools, so that questions repeat.
"""

import random
import re
from collections import Counter
from datetime import UTC, datetime

import cedarpy
import pytest

from signoff.policy import Policy
from signoff_connectors.contract import Principal
from tests.support.policies import NOON, request, tool
from tests.support.soak import scaled

TOOLS = [
    tool("a", "read", toolkit="k"),
    tool("a", "write", toolkit="k"),
    tool("b", "destructive", connector="c", open_world=True),
    tool("c", "read", toolkit="k", reveals_secrets=True),
]
SCOPES = [
    ["principal"] * 5 + ['principal == User::"u"', 'principal is User in Role::"r"'],
    ["action", 'action == Action::"call"', 'action in [Action::"call", Action::"approve"]'] * 2
    + ['action == Action::"approve"'],
    ["resource"] * 4
    + ['resource == Tool::"a"', 'resource in Tool::"b"', 'resource is Tool in Toolkit::"k"'],
]
TESTS = [
    "true",
    "false",
    "context.approvals >= 1",
    "context.approvals < 2",
    "context.approvals * 2 - 1 == 5",
    'resource.risk == "read"',
    '["write", "destructive"].contains(resource.risk)',
    "resource.open_world",
    "resource has reveals_secrets && resource.reveals_secrets",
    'resource != Tool::"a"',
    'resource in [Connector::"c", Tool::"c"]',
    'action == Action::"call"',
    'principal in Role::"r"',
    'User::"u" in Role::"r"',
    'principal.hasTag("level") && principal.getTag("level") > 1',
    "principal.hasTag(context.venue)",
    'context has requester && context.requester in Role::"r"',
    'context has requester && context.requester.hasTag("level")',
    'context.presence == "away"',
    'context.tenant == "t"',
    'context.now.toTime() > duration("12h")',
    "context.facts has n && context.facts.n > 1",
    "context.input has any",
    "context.input has deep.any",
    "context.input has n && context.input.n == 2",
    "context.input has tags && context.input.tags.containsAny([1, 3])",
    "context.input has deep && context.input.deep == {}",
    "{x: context.input}.x has n",
    "(if resource.open_world then context.input else context.facts) has n",
]
FALLIBLE = [
    "context.input.any > 1",
    "-context.input.deep.any < -1",
    'context.input.any like "a*"',
    'context.input.any.lessThan(decimal("2.0"))',
    "context.input.any.isEmpty()",
    "context.input.any has n",
    'principal.getTag("level") > 1',
    "resource.missing",
    'Tool::"a".open_world',
]
ACROSS_KINDS = ["context.input.any == 2", 'context.input.any != "2"', "context.input.n == [2]"]
ANY = [1, 2, 1.5, 2.0, "2", "ab", True, None, [], [1], {"n": 1}, 2**70, 0.123456]


def condition(rng, tests, depth):
    if not depth or rng.random() < 0.3:
        return rng.choice(tests)
    a, b, c = (condition(rng, tests, depth - 1) for _ in range(3))
    forms = ["({}) && ({})", "({}) || ({})", "!({})", "if {} then ({}) else ({})"]
    return rng.choice(forms).format(a, b, c)


def policy_text(rng, tests):
    effects = ["permit"] * rng.randint(1, 3) + ["forbid"] * rng.randint(0, 2)
    return "\n".join(
        f"{effect} ({', '.join(map(rng.choice, SCOPES))})"
        + "".join(
            f" {rng.choice(['when', 'unless'])} {{ {condition(rng, tests, 2)} }}"
            for _ in range(rng.randint(1, 2))
        )
        + ";"
        for effect in rng.sample(effects, len(effects))
    )


def some(rng, **pools):
    return {name: rng.choice(pool) for name, pool in pools.items() if rng.random() < 0.8}


def person(rng, subjects):
    more = some(rng, roles=[[], ["r"]], tenant=["", "t"])
    return Principal(subject=rng.choice(subjects), attributes=some(rng, level=[1, 2]), **more)


def random_request(rng):
    args = some(rng, any=ANY, n=[1, 2], tags=[[], [1, 2], [2]], deep=[some(rng, any=ANY)])
    more = some(rng, presence=["present", "away"], venue=["", "level"], now=[NOON, NOON + 1])
    return request(args, rng.choice(TOOLS), person(rng, "uv"), facts=some(rng, n=[1, 2]), **more)


def plain(value):
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items() if item is not None}
    if value in (2**70, 0.123456):
        return str(value)
    return {"__extn": {"fn": "decimal", "arg": str(value)}} if isinstance(value, float) else value


def uid(kind, name):
    return {"type": kind, "id": name}


def ask_cedar(text, asked, approvals, voter=None):
    """Whether Cedar allows (None if a forbid fails), and the policies that it cites."""
    on = asked.tool
    entities = [
        {
            "uid": uid("Tool", on.name),
            "attrs": {
                name: getattr(on, name)
                for name in ("risk", "risk_source", "open_world", "reveals_secrets")
            },
            "parents": [uid("Toolkit", on.toolkit), uid("Connector", on.connector)],
        }
    ]
    for who in filter(None, (asked.principal, voter)):
        roles = [uid("Role", role) for role in who.roles]
        entities.append(
            {"uid": uid("User", who.subject), "attrs": {}, "parents": roles, "tags": who.attributes}
        )
    now = datetime.fromtimestamp(asked.now, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    context = {
        "input": plain(asked.args),
        "facts": asked.facts,
        "approvals": approvals,
        "presence": asked.presence,
        "venue": asked.venue,
        "agent": asked.agent,
        "tenant": asked.principal.tenant,
        "now": {"__extn": {"fn": "datetime", "arg": now}},
    }
    if voter:
        context["requester"] = {"__entity": uid("User", asked.principal.subject)}
    question = {
        "principal": uid("User", (voter or asked.principal).subject),
        "action": uid("Action", "approve" if voter else "call"),
        "resource": uid("Tool", on.name),
        "context": context,
    }
    answer = cedarpy.is_authorized(question, text.parsed, entities)
    assert answer.decision is not cedarpy.Decision.NoDecision
    failed = [int(re.search(r"`policy(\d+)`", error)[1]) for error in answer.diagnostics.errors]
    if any(text.splitlines()[position].startswith("forbid") for position in failed):
        return None, set()
    return answer.allowed, set(answer.diagnostics.reasons)


class Text(str):
    def __init__(self, text):
        self.parsed = cedarpy.PolicySet.from_str(text)


def reference(text, asked, at_least):
    """The approvals needed, the cause and the deciding policies."""
    forbids = set()
    for approvals in range(6):
        allowed, cited = ask_cedar(text, asked, approvals)
        if allowed is None:
            return None, "policy-error", None
        if allowed and approvals >= at_least:
            return approvals, "policy", forbids | cited
        forbids |= set() if allowed else cited
    return None, "policy", set() if allowed else cited


@pytest.mark.parametrize("seed", range(scaled(1, soak=3)))
def test_the_engine_answers_as_plain_cedar_does_on_the_whole_request(seed):
    rng, seen = random.Random(seed), Counter()
    for _ in range(50):
        text = Text(policy_text(rng, TESTS + FALLIBLE))
        policy = Policy(text)
        for _ in range(scaled(8, soak=25)):
            asked, at_least = random_request(rng), rng.choice([0, 0, 1])
            verdict = policy.judge(asked, at_least)
            cited = set(verdict.policy_ids) if verdict.cause == "policy" else None
            expected = reference(text, asked, at_least)
            assert (verdict.approvals, verdict.cause, cited) == expected, (text, asked)

            voter = person(rng, "w" if asked.principal.subject == "u" else "uw")
            allowed, _ = ask_cedar(text, asked, reference(text, asked, 1)[0] or 0, voter)
            assert policy.may_approve(asked, voter).allowed == bool(allowed), (text, asked, voter)
            seen.update([(verdict.decision, verdict.cause), allowed])
    # Runs, asks, blocks and failures, and votes that count, do not count and fail.
    assert len(seen) == 7
    assert min(seen.values()) >= 10


def test_where_kinds_differ_the_engine_is_only_ever_stricter():
    rng, stricter = random.Random(0), 0
    for _ in range(40):
        text = Text(policy_text(rng, TESTS[:8] + ACROSS_KINDS))
        policy = Policy(text)
        for _ in range(scaled(8, soak=20)):
            asked = random_request(rng)
            ours, cedars = (
                99 if needed is None else needed
                for needed in (policy.judge(asked).approvals, reference(text, asked, 0)[0])
            )
            assert ours >= cedars, (text, asked)
            stricter += ours > cedars
    assert stricter >= 10
