import os

import pytest

from tests.integrations.desk import Desk

# No framework may look for updates or send traces.
os.environ.update(
    CLAUDE_AGENT_SDK_SKIP_VERSION_CHECK="1",
    FASTMCP_CHECK_FOR_UPDATES="off",
    LANGSMITH_TRACING="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
)


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture
async def guard(desk):
    async with desk.guard() as opened:
        yield opened
