"""An approval follows a server through a new token, and nowhere else."""

import pytest

from signoff import Guard, Principal, ToolCall
from tests.mcp.servers import as_user


@pytest.mark.parametrize(
    ("later", "runs"),
    [({"API_TOKEN": "rotated-token"}, True), ({"DATABASE": "production"}, False)],
)
async def test_an_approval_survives_a_new_token_but_not_a_new_target(scripted, later, runs):
    env = {"API_TOKEN": "first-token", "DATABASE": "staging"}
    folder = scripted.folder / ".vendo"
    call = ToolCall(id="c1", tool="mcp_s_delete_order")
    scripted.script(more=["delete_order"])
    async with Guard(folder, connectors=[scripted.connector(env=env)]) as guard:
        parked = await guard.call(call, as_user())
        bob = Principal(subject="bob", roles=["approver"])
        await guard.approvals.approve(parked.approval_id, by=bob)

    async with Guard(folder, connectors=[scripted.connector(env=env | later)]) as guard:
        outcome = await guard.call(call, as_user())
    assert outcome.status == ("ok" if runs else "blocked")
    assert len(scripted.events("call")) == runs
