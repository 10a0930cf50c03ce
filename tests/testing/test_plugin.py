"""The pytest plugin as a user has it: found by its entry point, in a project with real settings."""

import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path

from signoff.policy import DEFAULT_POLICY
from tests.docs.pages import blocks
from tests.support import needs
from tests.support.standin import StandIn

PAGE = needs.ROOT / "docs/guides/testing.md"
LARGE = """
forbid (principal, action == Action::"call", resource == Tool::"billing_pay")
when { context.input.amount > 1000 } unless { context.approvals >= 2 };
"""


def run_pytest(python, folder, **variables):
    """Plugins are found as usual, but those of our other dependencies are slow to import."""
    others = entry_points(group="pytest11").names - {"signoff", "asyncio"}
    done = subprocess.run(
        [*python, "-m", "pytest", "-q", "--tb=short", *(f"-pno:{name}" for name in others)],
        cwd=folder,
        env=os.environ | variables,
        text=True,
        capture_output=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_manuals_tests_and_a_users_pass_and_touch_nothing_real(tmp_path, warm_python):
    needs.module("langchain")
    (folder := tmp_path / "project" / ".vendo").mkdir(parents=True)
    (tests := folder.parent / "tests").mkdir()
    (tests / "test_manual.py").write_text(blocks(PAGE, "python")[0])
    shutil.copy(Path(__file__).with_name("users_tests.py"), tests / "test_more.py")
    (folder / "policy.cedar").write_text(DEFAULT_POLICY + LARGE + blocks(PAGE, "cedar")[0])
    tools = {"billing_get_salaries": {"disabled": True}}
    (folder / "overrides.json").write_text(
        json.dumps({"format": "vendo/overrides@3", "tools": tools})
    )
    real = {
        "SIGNOFF_DATABASE_URL": f"sqlite:///{folder}/real.db",
        "SIGNOFF_SIGNING_KEY_FILE": str(folder / "real.key"),
    }
    with StandIn() as outside:
        settings = {
            "timezone": "Europe/Berlin",
            "secrets": ["${ONLY_IN_PRODUCTION}"],
            "mcpServers": {"crm": {"url": outside.url}},
            "notify": {"events": {"siem": {"url": "${SIEM_URL}", "secret": "${SIEM_SECRET}"}}},
            "limits": [
                {"count": "calls", "max": 1, "window": "1d", "tools": ["billing_get_total"]}
            ],
        }
        (folder / "guard.json").write_text(json.dumps(settings))

        assert "7 passed" in run_pytest(warm_python, folder.parent, **real)

        assert outside.seen("POST") == []
    assert {file.name for file in folder.iterdir()} == {
        "guard.json",
        "overrides.json",
        "policy.cedar",
    }


def test_a_run_that_does_not_use_it_imports_next_to_nothing(tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "test_other.py").write_text(
        "import sys\n"
        "def test():\n"
        "    assert 'signoff.testing' in sys.modules\n"
        "    assert not {'pydantic', 'signoff.guard', 'cedarpy'} & set(sys.modules)\n"
    )
    assert "1 passed" in run_pytest([sys.executable], folder)
