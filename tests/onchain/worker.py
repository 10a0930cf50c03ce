"""Another process on a test's database: `worker.py FOLDER APPROVAL…` resumes these when told to."""

import asyncio
import sys

from signoff import Guard


async def main(folder, *approvals):
    async with Guard(folder) as guard:
        await guard.tools()
        print("ready", flush=True)
        await asyncio.to_thread(sys.stdin.readline)
        for outcome in await asyncio.gather(*map(guard.resume, approvals)):
            print(outcome.model_dump_json())


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
