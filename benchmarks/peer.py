"""Runs inside a peer's own environment: `python -m benchmarks.peer NAME FOLDER`.

Each line on stdin is `[tool, callers, calls each]`, and is answered with the timings.
"""

import itertools
import json
import os
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.timing import timed

CEDAR = """
permit (principal, action == Action::"read", resource);
permit (principal, action == Action::"write", resource);
forbid (principal, action == Action::"delete", resource);
"""
CTRLRUN = """
schema: ctrlrun.policy/v2
actions:
  bench.read: {decision: allow}
  bench.write: {decision: allow, effect: "write:{key}"}
  bench.delete: {decision: deny}
"""


def governance_toolkit():
    warnings.simplefilter("ignore", DeprecationWarning)
    from agentmesh.governance import AuditLog, CedarEvaluator, FileAuditSink

    cedar = CedarEvaluator(mode="cedarpy", policy_content=CEDAR)
    log = AuditLog(sink=FileAuditSink("audit.jsonl", os.urandom(32)))

    def call(tool):
        if not cedar.evaluate(tool, {"agent_did": "bench"}).allowed:
            raise SystemExit("The peer refused the measured call")
        log.log("tool_invocation", "bench", tool, data={}, policy_decision="allow")

    return call


def ctrlrun():
    Path("ctrlrun.yaml").write_text(CTRLRUN)
    import ctrlrun

    keys = itertools.count()
    tools = {tool: ctrlrun.protect(f"bench.{tool}")(lambda key: None) for tool in ("read", "write")}

    def call(tool):
        with ctrlrun.context(agent="bench", user="alice"):
            tools[tool](key=next(keys))

    return call


def measure(call, tool, callers, each):
    start = time.perf_counter()
    with ThreadPoolExecutor(callers) as threads:
        runs = list(threads.map(lambda _: timed(lambda: call(tool), each), range(callers)))
    return {"each": runs[0], "all": time.perf_counter() - start}


if __name__ == "__main__":
    os.chdir(sys.argv[2])
    call = {"toolkit": governance_toolkit, "ctrlrun": ctrlrun}[sys.argv[1]]()
    for line in sys.stdin:
        print(json.dumps(measure(call, *json.loads(line))), flush=True)
