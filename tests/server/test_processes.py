"""`signoff serve` as real processes: signals, spans, and replicas on one PostgreSQL."""

import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from signoff import Guard
from tests.server.steps import logged
from tests.support import needs
from tests.support.service import Served, csrf_of, eventually, post_form
from tests.support.standin import Reply, StandIn
from tests.support.warm import kill

TRACE = b"the agent's span"

HOST = """
import socket, sys, uvicorn
from fastapi import FastAPI
from signoff import Guard
from signoff.server import create_app

host, listener = FastAPI(), socket.create_server(("127.0.0.1", 0))
host.mount("/guard", create_app(Guard(sys.argv[1])))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(host, log_level="warning")).run([listener])
"""


def wire(id):
    return {"id": id, "tool": "mcp_bank_send_wire", "args": {"to": id}}


def bank_server(folder):
    script = Path(__file__).with_name("bank_server.py")
    return {"command": sys.executable, "args": [str(script), str(folder)]}


@pytest.fixture
def bank(office, tmp_path):
    """Sets the shop up with the bank's server. Returns a reader of the wires that were sent."""
    office.settings(mcpServers={"bank": bank_server(tmp_path)})
    (tmp_path / "ledger").touch()
    return lambda: (tmp_path / "ledger").read_text().split()


@pytest.fixture
def launch(warm_signoff):
    with ExitStack() as stack:

        def launch(folder, **env):
            command = [*warm_signoff, "--dir", folder, "serve", "--port", "0"]
            process = subprocess.Popen(
                command, stdout=subprocess.PIPE, text=True, env=os.environ | env
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        def reach(process, guard):
            url = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
            return stack.enter_context(closing(Served(url, guard)))

        yield launch, reach


@pytest.fixture
def replicas(office, bank, launch, postgres, tmp_path):
    """Two processes on one PostgreSQL, and a way to reach each."""
    start, reach = launch
    office.settings(mcpServers={"bank": bank_server(tmp_path)}, lease="5s")
    office.database = postgres.migrated_database()
    guard = office.open()
    key = str(guard.internals.key_file)
    shared = {"SIGNOFF_DATABASE_URL": office.database, "SIGNOFF_SIGNING_KEY_FILE": key}
    folders = [
        shutil.copytree(office.folder, tmp_path / name, ignore=shutil.ignore_patterns("data"))
        for name in ("first", "second")
    ]
    processes = [start(folder, **shared) for folder in folders]
    return processes, [reach(process, guard) for process in processes]


def test_a_call_parked_on_one_replica_and_approved_on_another_runs_once(replicas, bank):
    processes, (first, second) = replicas
    token, bob = first.token("alice", "caller"), second.api("bob", "approver")
    alice, names = first.http(token), [f"w{number}" for number in range(12)]
    *raced, last = (alice.post("/v1/calls", json=wire(name)).json()["approvalId"] for name in names)

    # While both are up, both try to run each of these.
    bob.post("/v1/approvals/batch", json={"action": "approve", "ids": raced})
    eventually(lambda: len(logged(second, kind="tool-call")) == len(raced), 30)
    # Under a freeze, the first cannot be in the middle of the last call when it dies.
    admin = second.api("ada", "admin")
    admin.post("/v1/freezes", json={})
    assert bob.post(f"/v1/approvals/{last}/approve").json()["state"] == "approved"
    kill(processes[0])
    admin.post("/v1/freezes/lift", json={})

    eventually(lambda: len(logged(second, kind="tool-call")) == len(names), 30)
    repeats = [second.http(token).post("/v1/calls", json=wire(name)).json() for name in names]
    assert {repeat["status"] for repeat in repeats} == {"ok"}
    assert sorted(bank()) == sorted(names)
    assert admin.post("/v1/audit/verify").json()["ok"]


def test_a_call_whose_replica_dies_while_it_runs_is_unknown_and_never_runs_again(
    replicas, bank, tmp_path
):
    processes, (first, second) = replicas
    token, bob = first.token("alice", "caller"), second.api("bob", "approver")
    # Both replicas try to run an approved call. Under a grant, only the one that is asked does.
    earlier = first.http(token).post("/v1/calls", json=wire("earlier")).json()["approvalId"]
    bob.post(f"/v1/approvals/{earlier}/approve", json={"grant": "tool"})
    eventually(lambda: logged(second, kind="tool-call"), 30)

    with ThreadPoolExecutor() as threads, ExitStack() as stack:
        (tmp_path / "gate").touch()
        stack.callback((tmp_path / "gate").unlink)
        lost = threads.submit(first.http(token).post, "/v1/calls", json=wire("cut"))
        eventually(lambda: "cut" in bank(), 30)
        kill(processes[0])
        assert lost.exception(10)

    alice = second.http(token)
    repeats = [alice.post("/v1/calls", json=wire("cut")).json() for _ in range(2)]
    assert [repeat["error"]["code"] for repeat in repeats] == ["outcome-unknown"] * 2
    (in_doubt,) = bob.get("/v1/approvals?state=unknown").json()["items"]
    bob.post(f"/v1/approvals/{in_doubt['id']}/settle", json={"ran": False}).raise_for_status()
    assert alice.post("/v1/calls", json=wire("cut")).json()["status"] == "error"
    assert bank() == ["earlier", "cut"]
    assert second.api("aud", "auditor").post("/v1/audit/verify").json()["ok"]


def test_sigterm_lets_a_running_call_end_closes_streams_and_signs_the_log(
    office, bank, launch, tmp_path
):
    needs.module("opentelemetry.sdk")
    start, reach = launch
    collector = StandIn()
    collector.route("POST", "/v1/traces")(lambda request: Reply(200, b""))
    with collector, ThreadPoolExecutor() as threads:
        process = start(office.folder, OTEL_EXPORTER_OTLP_ENDPOINT=collector.url)
        service = reach(process, office.open())
        admin, code = service.http(), process.stdout.readline().rpartition("code=")[2].strip()
        post_form(admin, "/sign-in/link", code=code)
        alice = service.api("alice", "caller")
        alice.headers["traceparent"] = f"00-{TRACE.hex()}-00000000000000a1-01"
        (tmp_path / "gate").touch()
        running = alice.post("/v1/calls", json=wire("private")).json()["approvalId"]
        admin.post(f"/v1/approvals/{running}/approve", headers={"X-CSRF-Token": csrf_of(admin)})
        eventually(bank, 30)
        poll = threads.submit(alice.post, "/v1/calls?wait=25", json=wire("waiting"))
        eventually(lambda: admin.get("/v1/approvals").json()["items"])
        service.guard.close()

        with admin.stream("GET", "/v1/streams/audit") as stream:
            process.terminate()
            stream.read()
        assert poll.result(10).json()["status"] == "pending-approval"
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        (tmp_path / "gate").unlink()
        assert process.wait(20) == 0

    signed = int((office.folder / "data" / "checkpoint").read_text().splitlines()[1])
    with closing(Guard(office.folder)) as guard:
        assert guard.wait(guard.approvals.get(running)).outcome.status == "ok"
        assert signed == guard.wait(guard.audit.count())
    spans = b"".join(request.body for request in collector.requests)
    assert b"execute_tool mcp_bank_send_wire" in spans and b"POST /v1/calls" in spans
    assert TRACE in spans
    assert [word for word in ("alice", "private", code) if word.encode() in spans] == []


def test_an_open_stream_does_not_hold_up_a_hosts_shutdown(office, warm_python):
    guard, command = office.open(), [*warm_python, "-c", HOST, office.folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as host, ExitStack() as stack:
        stack.callback(host.kill)
        url = f"http://127.0.0.1:{host.stdout.readline().strip()}/guard"
        auditor = stack.enter_context(closing(Served(url, guard))).api("aud", "auditor")
        stack.enter_context(auditor.stream("GET", "/v1/streams/audit"))

        host.terminate()

        assert host.wait(20) == -signal.SIGTERM
