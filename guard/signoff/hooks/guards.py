"""The guard behind a resident: the one in its own folder, or a team's service."""

import asyncio
import shlex
from pathlib import Path
from typing import Protocol

from signoff.base.process import system_user
from signoff.hooks.events import Held, HookAnswer, HookEvent
from signoff.hooks.tools import translate
from signoff_connectors.contract import Model, Principal
from signoff_connectors.errors import SignoffError, error_text
from signoff_connectors.files import read_model

_POLL_SECONDS = 5


class Membership(Model):
    """`data/service.json`, in a folder that stands for a team's service."""

    url: str
    token: str

    @staticmethod
    def file(folder: Path) -> Path:
        """Where a folder keeps it."""
        return folder / "data" / "service.json"

    def fault(self) -> str | None:
        """Why the service does not answer this token's hooks, if it does not. This blocks."""
        import httpx2

        probe = {"agent": "claude-code", "kind": "end", "session": "probe"}
        try:
            headers = {"Authorization": f"Bearer {self.token}"}
            reply = httpx2.post(f"{self.url}/v1/hooks", json=probe, headers=headers, timeout=30)
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            return f"{self.url} cannot be reached: {error_text(error)}"
        if reply.status_code != 200:
            return f"{self.url} answered {reply.status_code}: {reply.text[:300]}"
        return None


class Backend(Protocol):
    """What a resident needs of a guard."""

    async def answer(self, event: HookEvent) -> HookAnswer:
        """Judge a call, or record what came of one."""

    async def hold(self, id: str, seconds: float) -> Held:
        """Wait for a parked call's decision, for these seconds or fewer."""

    def how_to_decide(self, id: str) -> str:
        """Words for the person at the terminal."""

    def faults(self) -> list[str]:
        """What is wrong with rule files that this person keeps."""

    async def aclose(self) -> None:
        """Let go of the guard."""


def open_backend(folder: Path) -> Backend:
    """Raises `SignoffError` if the folder's files or its database cannot be used. This blocks."""
    return _Service(folder) if Membership.file(folder).exists() else _Local(folder)


class _Local:
    def __init__(self, folder: Path) -> None:
        from signoff.guard import Guard
        from signoff.hooks.calls import HookedCalls

        self._guard, self._user = Guard(folder), Principal(subject=system_user())
        self._calls = HookedCalls(self._guard)
        self._folder = folder

    async def answer(self, event: HookEvent) -> HookAnswer:
        return await self._calls.answer(event, self._user)

    async def hold(self, id: str, seconds: float) -> Held:
        return await self._calls.hold(id, min(seconds, _POLL_SECONDS))

    def how_to_decide(self, id: str) -> str:
        command = f"signoff --dir {shlex.quote(str(self._folder))} approvals"
        return f"In another terminal, a person can run `{command} approve {id}`, or deny it."

    def faults(self) -> list[str]:
        return self._guard.internals.file_faults()

    async def aclose(self) -> None:
        await self._guard.aclose()


class _Service:
    def __init__(self, folder: Path) -> None:
        import httpx2

        member = read_model(Membership.file(folder), Membership)
        self._url, headers = member.url, {"Authorization": f"Bearer {member.token}"}
        self._http = httpx2.AsyncClient(base_url=member.url, headers=headers, timeout=30)

    async def answer(self, event: HookEvent) -> HookAnswer:
        if event.kind == "before":
            event = await asyncio.to_thread(_with_links_followed, event)
        return HookAnswer.model_validate(await self._post("/v1/hooks", event.model_dump_json()))

    async def hold(self, id: str, seconds: float) -> Held:
        path = f"/v1/hooks/{id}/hold?wait={min(seconds, _POLL_SECONDS):.3f}"
        return Held.model_validate(await self._post(path, "{}"))

    def how_to_decide(self, id: str) -> str:
        return f"An approver can decide it at {self._url}/approvals/{id}"

    def faults(self) -> list[str]:
        return []

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _post(self, path: str, body: str) -> object:
        import httpx2

        headers = {"Content-Type": "application/json"}
        try:
            reply = await self._http.post(path, content=body, headers=headers)
        except httpx2.HTTPError as error:
            raise SignoffError(f"{self._url} cannot be reached: {error_text(error)}") from None
        if reply.status_code != 200:
            raise SignoffError(f"{self._url} answered {reply.status_code}: {reply.text[:300]}")
        return reply.json()


def _with_links_followed(event: HookEvent) -> HookEvent:
    """The service cannot see this machine's disk."""
    from signoff.tools.disk import resolve

    call = translate(event.agent, event.tool, event.args)
    place = event.place.model_copy(update={"workspace": event.workspace, "cwd": event.cwd})
    found = resolve(call.descriptor.arguments or {}, call.args, place)
    return event.model_copy(update={"place": found})
