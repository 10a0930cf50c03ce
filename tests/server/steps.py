"""Steps that the service's tests share."""

import asyncio
import json
import threading
from dataclasses import dataclass, field

from signoff_connectors import FunctionConnector
from tests.support.billing import events


def refund_body(id="c1", amount=500, **more):
    return {"id": id, "tool": "billing_refund", "args": {"invoice": "A", "amount": amount}, **more}


def park(http, **body):
    outcome = http.post("/v1/calls", json=refund_body(**body)).json()
    assert outcome.get("status") == "pending-approval", outcome
    return outcome["approvalId"]


def read_invoice(http, invoice="A", **more):
    body = {"tool": "billing_get_invoice", "args": {"invoice": invoice}, **more}
    return http.post("/v1/calls", json=body)


def logged(service, **filters):
    return service.guard.wait(events(service.guard, **filters))


def messages(reply):
    """The server-sent events of a streamed reply, as (name, id, data)."""
    fields = {}
    for line in reply.iter_lines():
        if line:
            name, _, value = line.partition(": ")
            fields[name] = value
        elif "data" in fields:
            yield fields.pop("event"), int(fields["id"]), json.loads(fields.pop("data"))


@dataclass
class SlowBank:
    """A tool, `bank_wire`, that stays in the middle of its effect until it is let go."""

    entered: threading.Event = field(default_factory=threading.Event)
    let_go: threading.Event = field(default_factory=threading.Event)
    wired: list = field(default_factory=list)

    def connector(self):
        bank = FunctionConnector("bank")

        @bank.tool(risk="destructive")
        async def wire() -> int:
            self.entered.set()
            while not self.let_go.is_set():
                await asyncio.sleep(0.01)
            self.wired.append("wire")
            return len(self.wired)

        return bank
