import subprocess
import sys

from signoff import Guard

SCRIPT = """
import sys
from signoff import Guard, Principal, RunContext, ToolCall

guard = Guard(sys.argv[1])
guard.wait(guard.call(ToolCall(tool="nothing"), RunContext(principal=Principal(subject="alice"))))
"""


async def test_a_guard_that_is_never_closed_signs_its_log_when_python_exits(tmp_path):
    ended = subprocess.run([sys.executable, "-c", SCRIPT, tmp_path], capture_output=True, text=True)
    signed = int((tmp_path / "data" / "checkpoint").read_text().splitlines()[1])

    assert (ended.returncode, ended.stderr) == (0, "")
    async with Guard(tmp_path) as guard:
        assert signed == await guard.audit.count()
