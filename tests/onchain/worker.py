"""Another process with a guard on a test's folder, which resumes some approvals."""

import asyncio
import os
from contextlib import contextmanager

from signoff import Guard
from tests.support.forks import ForkServer

_forks = ForkServer(__name__, "signoff.store.postgres", "signoff_connectors.onchain.plugins.erc20")


@contextmanager
def forked(work, folder, approvals, variables):
    """Runs `await work(guard, approvals, pipe)`. Yields the process, and the pipe's other end."""
    with _forks.context() as context:
        ours, theirs = context.Pipe()
        process = context.Process(target=_run, args=(work, folder, approvals, variables, theirs))
        process.start()
    theirs.close()
    try:
        yield process, ours
    finally:
        process.kill()
        process.join()
        ours.close()


def _run(work, folder, approvals, variables, pipe):
    async def run():
        async with Guard(folder) as guard:
            await work(guard, approvals, pipe)

    os.environ |= variables
    asyncio.run(run())


async def resume_when_told(guard, approvals, pipe):
    await guard.tools()
    pipe.send("ready")
    await asyncio.to_thread(pipe.recv)
    pipe.send(await asyncio.gather(*map(guard.resume, approvals)))


async def resume_until_killed(guard, approvals, _):
    await asyncio.gather(*map(guard.resume, approvals))
    await asyncio.Event().wait()
