"""`token`, `doctor`, and the commands that work on a service."""

import json

import pytest

from signoff.policy import DEFAULT_POLICY
from tests.server.steps import park, read_invoice
from tests.support.command_line import cli  # noqa: F401
from tests.support.service import eventually
from tests.support.standin import closed_url


@pytest.fixture
def signoff(cli, office):  # noqa: F811
    """The command, in the shop's folder."""
    return cli


def test_a_token_is_made_used_listed_and_revoked(signoff, start):
    service = start()
    (made,) = signoff("token", "create", "alice", "--role", "caller", "--json").objects
    alice = service.http(made["token"])
    assert read_invoice(alice).json()["status"] == "ok"

    listed = signoff("token", "list").out + signoff("token", "list", "--json").out
    signoff("token", "revoke", made["id"])

    assert made["id"] in listed and made["token"][-64:] not in listed
    assert read_invoice(alice).status_code == 401
    assert "revoked" in signoff("token", "list", "--all").out


def test_a_token_that_could_not_do_what_was_meant_is_refused_or_warned_of(signoff):
    create = ("token", "create", "bob", "--role")

    assert "approver" in signoff(*create, "aprover", exits=2).err
    assert "caller" in signoff(*create, "approver", "--act-for-others", exits=2).err
    assert "never decides" in signoff(*create, "caller,approver").err
    assert "signoff init" in signoff("--dir", "typo", *create, "caller", exits=2).err


def test_serve_refuses_a_missing_folder_and_a_port_in_use(signoff, start, tmp_path):
    assert "signoff init" in signoff("--dir", "elsewhere", "serve", exits=2).err
    assert not (tmp_path / "elsewhere").exists()
    assert "--port" in signoff("serve", "--port", start().url.rpartition(":")[2], exits=2).err


@pytest.fixture
def remotely(signoff, start, monkeypatch):
    """A service, and the command aimed at it from a folder that holds nothing."""
    service = start()
    monkeypatch.setenv("SIGNOFF_TOKEN", service.token("bob", "admin"))
    return service, lambda *words, **options: signoff(
        "--dir", "nothing", "--url", service.url, *words, **options
    )


def test_an_approver_decides_from_a_terminal_elsewhere(remotely, office, tmp_path):
    service, run = remotely
    alice = service.api("alice", "caller")
    first, second = park(alice), park(alice, id="c2", amount=7)

    assert [item["id"] for item in run("approvals", "list", "--json").objects] == [first, second]
    assert '"amount": 500' in run("approvals", "show", first).out
    run("approvals", "approve", first, "--grant", "arguments")
    run("approvals", "deny", second, "--reason", "No")

    assert eventually(lambda: office.refunds) == [500]
    assert "denied" in run("approvals", "approve", second, exits=1).err
    assert "works on a folder" in run("freeze", exits=2).err
    assert not (tmp_path / "nothing").exists()


def test_an_auditor_reads_exports_and_erases_from_elsewhere(remotely, signoff):
    service, run = remotely
    alice = service.api("älice", "caller")
    for number in range(30):
        read_invoice(alice, f"№{number}", id=f"r{number}")

    for words in (
        ("list", "--json", "--principal", "älice", "--from", "1h"),
        ("list", "--json", "--payloads", "--newest-first"),
        ("show", "r7"),
        ("key",),
    ):
        assert run("audit", *words).out == signoff("audit", *words).out
    run("audit", "verify")
    run("audit", "export", "--out", "bundle")
    signoff("audit", "verify", "--bundle", "bundle", "--key", run("audit", "key").out.strip())
    (hold,) = run("audit", "hold", "--reason", "Case 7", "--json").objects
    run("audit", "erase", "--subject", "älice", exits=1)
    run("audit", "release", hold["id"])
    assert run("audit", "erase", "--subject", "älice", "--json").objects[0]["calls"] == 30
    assert "</html>" in run("audit", "report").out
    assert "signing key" in run("audit", "rotate-key", exits=2).err


def findings(signoff, exits):
    found = signoff("doctor", "--json", exits=exits).objects
    return [(f["check"], f["message"]) for f in found if f["status"] != "ok"]


def test_doctor_passes_a_new_project(signoff):
    assert findings(signoff, 0) == []


def test_doctor_names_every_broken_file_at_once(signoff, office):
    office.settings(auth={"sesionExpiry": "1h"})
    office.policy("permit (")
    office.overrides(x={"riks": "read"})

    found = dict(findings(signoff, 1))

    assert list(found) == ["settings", "policy", "overrides"]
    assert 'Did you mean "sessionExpiry"' in found["settings"]


def test_doctor_finds_names_that_match_no_tool(signoff, office):
    office.settings(limits=[{"count": "calls", "max": 1, "per": "run", "tools": ["biling_*"]}])
    office.policy(DEFAULT_POLICY + 'forbid (principal, action, resource == Tool::"refnud");')
    office.overrides(gone={"risk": "read"})

    found = json.dumps(findings(signoff, 0))

    assert all(name in found for name in ("biling_*", "refnud", "gone"))
    signoff("doctor", "--strict", exits=1)


def test_doctor_reports_a_dead_connector_a_dead_provider_and_a_lost_key(signoff, office):
    oidc = {"issuer": closed_url(), "clientId": "signoff"}
    office.settings(mcpServers={"crm": {"command": "no-such-program"}}, auth={"oidc": oidc})
    assert {"connectors", "sign-in"} <= dict(findings(signoff, 1)).keys()

    (office.folder / "data" / "signing.key").unlink()

    assert "signing.key does not exist" in dict(findings(signoff, 1))["start"]


def test_doctor_finds_door_settings_that_would_stop_the_service(signoff, office):
    office.settings(door={"oauth": {"issuer": "https://id.example"}})

    assert "door.oauth needs auth.url" in dict(findings(signoff, 1))["sign-in"]


def test_doctor_and_the_api_show_replicas_that_disagree(signoff, office, start):
    admin = start().api("ada", "admin")
    assert eventually(lambda: admin.get("/v1/replicas").json()["items"])
    assert findings(signoff, 0) == []

    office.settings(approvalExpiry="2h")
    start()

    assert eventually(lambda: admin.get("/v1/replicas").json()["disagreeOn"]) == ["guard.json"]
    assert "different versions of guard.json" in str(findings(signoff, 1))
