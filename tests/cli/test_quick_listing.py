"""`approvals list` opens no guard, unless something has to be recorded first."""

import os
import subprocess
import sys

import pytest

from signoff import BlockingGuard
from signoff.policy import DEFAULT_POLICY
from tests.support.billing import ALICE, billing_connector, needing, refund, replace_file

_LIST = """
import atexit, sys
from signoff.cli import main

atexit.register(lambda: print(*sys.modules, file=sys.stderr))
main()
"""


@pytest.fixture
def parked(tmp_path):
    with BlockingGuard(tmp_path / ".vendo", connectors=[billing_connector([])]) as guard:
        return guard.call(refund(), ALICE).approval_id


def test_a_listing_loads_no_other_command_and_nothing_that_runs_calls(parked, tmp_path):
    line = [sys.executable, "-c", _LIST, "approvals", "list"]
    ran = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True)
    loaded = set(ran.stderr.split())

    assert parked in ran.stdout and "signoff.approvals.inbox" in loaded
    assert not loaded & {
        *("signoff.guard", "signoff.pipeline", "signoff.cli.audit", "signoff.risk", "regex"),
        *("signoff_connectors.mcp.connector", "signoff_connectors.onchain.catalogue"),
        *("cryptography", "sqlalchemy", "jsonschema", "rich.console", "signoff_audit.erasure"),
    }


def test_a_listing_still_records_new_rules_and_expiries(cli, parked, tmp_path, skip_ahead):
    replace_file(tmp_path / ".vendo" / "policy.cedar", DEFAULT_POLICY + needing(2))
    assert cli("approvals", "list", "--json").objects[0]["approvalsNeeded"] == 2

    skip_ahead(2 * 3600)
    assert cli("approvals", "list", "--json").objects == []
    assert cli("approvals", "show", parked, "--json").objects[0]["state"] == "expired"
    with BlockingGuard(tmp_path / ".vendo") as guard:
        actions = [event.detail.get("action") for event in guard.audit.events()]
    assert (actions.count("load"), actions.count("expire")) == (2, 1)


@pytest.mark.parametrize("given", [None, "logfire-plugin"])
def test_a_listing_leaves_the_environment_as_it_was(cli, parked, monkeypatch, given):
    if given:
        monkeypatch.setenv("PYDANTIC_DISABLE_PLUGINS", given)

    assert cli("approvals", "list", "--json").objects[0]["id"] == parked
    assert os.environ.get("PYDANTIC_DISABLE_PLUGINS") == given
