import os
import subprocess
import sys

import pytest


def test_the_demo_runs_unattended_and_leaves_nothing_behind(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("SIGNOFF_DATABASE_URL", f"sqlite:///{tmp_path}/real.db")
    shown = cli("demo").out
    assert "Blocked: Agents never delete customers." in shown
    assert "Refunds paid: 1. Customers deleted: 0." in shown
    assert "Verified: all 9 events" in shown
    rows = shown.split("6. The trail\n")[1].split("\n\n")[0].splitlines()[1:]
    assert [row.split()[0] for row in rows] == list("012345678")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_on_a_terminal_the_demo_asks_and_takes_no_for_an_answer(warm_signoff):
    ours, theirs = os.openpty()
    command = [*warm_signoff, "demo"]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs) as demo:
        shown = b""
        while b"Approve this refund?" not in shown:
            shown += os.read(ours, 4096)
        os.write(ours, b"n\n")
        while b"Verified" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert demo.returncode == 0
    assert b"Refunds paid: 0." in shown
