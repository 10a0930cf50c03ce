"""A support desk whose effects go to a file, so that they can be counted across processes."""

import json
from dataclasses import dataclass
from pathlib import Path

from signoff import Guard
from signoff.policy import DEFAULT_POLICY
from signoff_connectors import FunctionConnector

POLICY = (
    DEFAULT_POLICY
    + """
@id("notes-run")
permit (principal, action == Action::"call", resource) when { resource.risk == "write" };

@id("huge-refunds") @reason("No refund may exceed 5,000")
forbid (principal, action == Action::"call", resource)
when { context.input has amount && context.input.amount > 5000 };
"""
)
RISKS = {"add_note": "write", "charge": "write"}


@dataclass(frozen=True)
class Desk:
    folder: Path

    def guard(self):
        project = self.folder / ".vendo"
        project.mkdir(exist_ok=True)
        (project / "policy.cedar").write_text(POLICY)
        billing = FunctionConnector("billing")
        billing.add(self.functions()["refund"], risk="destructive")
        return Guard(project, connectors=[billing])

    def functions(self):
        def get_invoice(invoice: str) -> dict:
            """Look up an invoice."""
            return {"invoice": invoice, "total": 900}

        def add_note(text: str, pinned: bool = False) -> str:
            """Add a note to the ticket."""
            self.record("note", text, pinned)
            return "noted"

        def refund(invoice: str, amount: int) -> dict:
            """Refund part of an invoice."""
            self.record("refund", invoice, amount)
            return {"refunded": amount, "receipt": f"R-{len(self.effects)}"}

        def charge(invoice: str) -> str:
            """Charge a card, which the bank declines."""
            self.record("charge", invoice)
            raise ValueError("the card was declined")

        return {each.__name__: each for each in (get_invoice, add_note, refund, charge)}

    def record(self, *effect):
        with (self.folder / "effects").open("a") as file:
            print(json.dumps(effect), file=file)

    @property
    def effects(self):
        file = self.folder / "effects"
        lines = file.read_text().splitlines() if file.exists() else []
        return [tuple(json.loads(line)) for line in lines]
