"""Imported by the fork server only, so that each replica starts with all first-use costs paid.

The guard that pays them is closed again: no thread or connection crosses a fork.
"""

import asyncio
import gc
import tempfile
from pathlib import Path

from tests.durability.host import Host, Site
from tests.durability.stories import STORIES


async def _tell_every_story(scratch):
    host = Host(Site.create(scratch))
    async with host.guard:
        for story in STORIES:
            await story(host, story.__name__)


with tempfile.TemporaryDirectory() as scratch:
    asyncio.run(_tell_every_story(Path(scratch)))
gc.freeze()
