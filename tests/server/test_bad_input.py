"""Requests that are too big, too deep, misaddressed or not text."""

import json
import re
import tracemalloc
from contextlib import closing
from itertools import chain

import pytest
from hypothesis import given
from hypothesis import strategies as st

from signoff.server.edge import MAX_BODY, MAX_DEPTH, is_too_deep
from tests.server.route_table import API, CALLERS
from tests.server.steps import park, read_invoice
from tests.support.billing import Shop
from tests.support.service import serve
from tests.support.soak import scaled

JSON = {"Content-Type": "application/json"}


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8484", 200),
        ("[::1]:8484", 200),
        ("rebound.example", 421),
        ("localhost.rebound.example", 421),
        ("localhost@rebound.example", 421),
        ("[1.2.3.4]", 421),
    ],
)
def test_only_our_own_names_are_answered(service, host, status):
    assert service.http().get("/healthz", headers={"Host": host}).status_code == status


def test_the_names_in_the_settings_are_ours(office, start):
    office.settings(auth={"url": "https://signoff.example", "hosts": ["Guard.Internal"]})
    http = start().http()

    for host in ("signoff.example", "guard.internal:80"):
        assert http.get("/healthz", headers={"Host": host}).status_code == 200


def test_an_oversized_body_is_refused_without_being_held(service):
    alice, megabyte = service.api("alice", "caller"), b"[]," * (2**20 // 3)
    alice.get("/v1/me")
    tracemalloc.start()
    try:
        reply = alice.post("/v1/calls", content=iter([megabyte] * 64), headers=JSON)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert reply.status_code == 413 and "5 MiB" in reply.json()["detail"]
    assert peak < 3 * MAX_BODY


def test_a_stranger_cannot_have_a_large_body_parsed(service):
    # Broken JSON, which would be a 422 had it been parsed.
    for body in (b"[" + b"0," * 100_000, b"{"):
        assert service.http().post("/v1/calls", content=body, headers=JSON).status_code == 401


def test_arguments_may_be_as_large_and_deep_as_the_guard_allows(service):
    alice = service.api("alice", "caller")
    deep = json.loads("[" * 63 + "]" * 63)
    body = {"tool": "get_x", "args": {"a": deep}, "descriptor": {"name": "get_x"}}

    assert read_invoice(alice, invoice="[{" * 2_000_000).json()["status"] == "ok"
    assert alice.post("/v1/claims", json=body).json()["claim"]["args"] == {"a": deep}
    refused = alice.post("/v1/calls", content=b"[" * 2**20, headers=JSON)
    assert refused.status_code == 413 and "64 levels" in refused.json()["detail"]


@given(st.lists(st.text('[]{}"\\', max_size=6), min_size=3, max_size=3), st.integers(-1, 1))
def test_brackets_inside_strings_do_not_count_as_depth(texts, excess):
    value = texts[0]
    for level in range(MAX_DEPTH + excess):
        value = {texts[1]: value} if level % 2 else [texts[2], value]

    assert is_too_deep(json.dumps(value).encode()) == (excess > 0)


def test_a_mistake_in_a_body_is_named(service):
    alice = service.api("alice", "caller")

    misspelt = alice.post("/v1/calls", json={"tool": "x", "arguments": {}})
    as_a_form = alice.post("/v1/calls", data={"tool": "x"})

    assert misspelt.headers["content-type"] == "application/problem+json"
    assert "body.arguments" in misspelt.json()["detail"]
    assert "Content-Type: application/json" in as_a_form.json()["detail"]


# Each value goes to every field. Only PostgreSQL minds a NUL, and neither holds a huge number.
IN_ADDRESSES = {
    "sqlite": ["%ED%A0%80", "9" * 30, "-" + "9" * 5000, "99999999y", "nan"],
    "postgresql": ["%00", "%FF", "9" * 30],
}
IN_BODIES = {
    "sqlite": ['"\\ud800"', '["\\ud800"]', "1e999"],
    "postgresql": ['"\\u0000"', '{"\\ud800":"\\u0000"}'],
}
# It is refused while the body is parsed, whichever field holds it.
ENDLESS = "9" * 5000


def bad_values(table, database_url):
    return scaled(table[database_url.partition(":")[0]], soak=sorted({*chain(*table.values())}))


def bodies(claim):
    """For each route, a body that is valid but for the one value that gets replaced."""
    outcome = {"status": "error", "output": 1, "reason": "r", "cause": "c", "approvalId": "a"}
    outcome["error"] = {"code": "c", "message": "m"}
    outcome["connect"] = {"connector": "c", "toolkit": "t", "message": "m"}
    stated = {"runId": "r", "agent": "a", "intent": "i", "targets": ["t"], "metadata": {"k": 1}}
    call = {"id": "i", "grant": "g", "onBehalfOf": {"subject": "s", "display": "d"}, **stated}
    descriptor = {"name": "send", "description": "d", "toolkit": "t", "title": "t", "target": "t"}
    descriptor["inputSchema"] = {"type": "object"}
    scope = {"tenant": "t", "reason": "r", "subject": "s", "target": "t"}
    return {
        "/v1/calls": call | {"tool": "billing_refund", "args": {"invoice": "A", "amount": 1}},
        "/v1/claims": {"tool": "send", "args": {"a": 1}, "descriptor": descriptor},
        f"/v1/claims/{claim}/finish": {"token": "t", "outcome": outcome},
        "/v1/approvals/PARKED/approve": {"comment": "c", "grant": "tool", "until": "1h"},
        "/v1/approvals/batch": {"action": "deny", "ids": ["i"], "comment": "c"},
        "/v1/freezes": {"tenant": "t", "agent": "a", "tool": "t", "reason": "r"},
        "/v1/pins/accept": {"tool": "t", "definitionHash": "h"},
        "/v1/audit/verify": {"key": "k", "since": "s"},
        "/v1/audit/holds": scope,
        "/v1/audit/erase": scope | {"before": "1d", "dryRun": True},
    }


def spoilt(body):
    """The body with each of its values in turn replaced by a marker."""
    for key, value in body.items():
        yield body | {key: "SPOILT"}
        if isinstance(value, dict):
            yield from (body | {key: inner} for inner in spoilt(value))


def test_nuls_surrogates_and_huge_numbers_never_crash_it(tmp_path, database_url):
    in_addresses, in_bodies = (bad_values(each, database_url) for each in (IN_ADDRESSES, IN_BODIES))
    with closing(Shop(tmp_path / ".vendo", database_url).open()) as guard, serve(guard) as service:
        agent, admin = service.api("a", "caller", acts_for_others=True), service.api("b", "admin")
        paths, queries = service.app.openapi()["paths"], set()

        def send(http, method, path, body="{}"):
            status = http.request(method, path, content=body, headers=JSON).status_code
            assert status < 500, f"{method} {path[:80]} {body[:300]}"

        for route, allowed in API.items():
            method, path = route.split()
            declared = paths[path][method.lower()].get("parameters", []) if path in paths else []
            names = [each["name"] for each in declared if each["in"] == "query"]
            for bad in in_addresses if "stream" not in path else ():
                http = agent if allowed == CALLERS else admin
                if "{" in path:
                    send(http, method, re.sub(r"\{.*?\}", bad, path))
                for name in names if method == "GET" else ():
                    # Five routes share the log's filters. The first of them stands for all.
                    tried = scaled(path.split("/")[2], soak=path), name, bad
                    if tried not in queries:
                        queries.add(tried)
                        send(http, method, f"{path}?{name}={bad}")

        read = {"tool": "get_x", "descriptor": {"name": "get_x"}}
        for path, body in bodies("CLAIM").items():
            http = agent if path.startswith(("/v1/calls", "/v1/claims")) else admin
            for number, text in enumerate(map(json.dumps, spoilt(body))):
                for bad in in_bodies + [ENDLESS] * (number == 0):
                    sent, place = text.replace('"SPOILT"', bad), path
                    if "CLAIM" in path:
                        claim = agent.post("/v1/claims", json=read).json()["claim"]
                        place = path.replace("CLAIM", claim["id"])
                        sent = sent.replace('"token": "t"', f'"token": "{claim["token"]}"')
                    elif "PARKED" in path:
                        id = park(
                            agent,
                            id=None,
                            runId=f"{number}{bad:.20}",
                            presence="away",
                            onBehalfOf={"subject": f"{number}{bad:.20}"},
                        )
                        place = path.replace("PARKED", id)
                    send(http, "POST", place, sent.replace('"id": "i"', '"id": null'))
        for path in ("approvals?state=all&limit=500", "audit/events?payloads=1&newestFirst=1"):
            send(admin, "GET", f"/v1/{path}")

        assert admin.post("/v1/audit/verify").json()["ok"]


def test_a_misspelt_filter_is_refused_and_does_not_export_everything(service):
    auditor = service.api("aud", "auditor")

    for reply in (
        auditor.get("/v1/audit/events?subject=alice"),
        auditor.post("/v1/audit/export?subject=alice"),
    ):
        assert reply.status_code == 422
        assert '"subject"' in reply.json()["detail"] and "principal" in reply.json()["detail"]


def test_a_body_with_very_many_mistakes_gets_one_short_refusal(service):
    caller, many = service.api("sloppy", "caller"), range(50_000)

    listed = caller.post("/v1/calls", json={"tool": "x", "targets": list(many)})
    nested = caller.post("/v1/calls", json={"tool": "x", "onBehalfOf": dict.fromkeys(many)})

    assert listed.json()["detail"] == "body.targets.0: Input should be a valid string"
    assert "more than 100 of its fields" in nested.json()["detail"]
