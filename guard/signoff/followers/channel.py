"""One Apprise address: a Slack or Teams channel, a mailbox, or any other that Apprise knows."""

import asyncio
import copy
import logging
import re
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any

from signoff.base.digests import sha256
from signoff.followers.feed import REFUSALS, NotDelivered
from signoff.followers.library_logs import capture_library_logs, filter_library_logs
from signoff_connectors.errors import ConfigError, extra
from signoff_connectors.files import expand_env

_SECOND_URL = re.compile(r"[\s,;][a-z0-9]+://", re.IGNORECASE)


@dataclass(frozen=True)
class Notice:
    """Whatever in it came from outside has had its markup escaped."""

    title: str
    lines: list[str]
    link: str | None
    command: str
    """What to run instead, when the service has no known address."""

    def body(self, *, markdown: bool) -> str:
        """Return the notice's text, ending with where to review it."""
        if not self.link:
            action = f"Review it with: {self.command}"
        else:
            action = f"[Review it]({self.link})" if markdown else f"Review it: {self.link}"
        return ("\n\n" if markdown else "\n").join([*self.lines, action])


class Channel:
    """One destination for notices. Making it raises `ConfigError` if its URL is not valid."""

    def __init__(self, reference: str, place: str) -> None:
        try:
            import apprise
        except ModuleNotFoundError:
            raise ConfigError(f"{place}: notices need {extra('notify')}") from None

        asset = apprise.AppriseAsset(
            app_id="signoff",
            app_desc="signoff",
            app_url="",
            image_url_mask="",
            image_url_logo="",
            http_redirects=False,
            # These two keep Apprise off its shared threads, which dead endpoints could use up.
            async_mode=False,
            service_timeout=0,
        )
        filter_library_logs()
        url = expand_env(reference, place).strip()
        if _SECOND_URL.search(url):
            raise ConfigError(
                f"{place}: {reference} holds several URLs. Give each its own follower"
            )
        with capture_library_logs():
            service = apprise.Apprise.instantiate(url, asset)
            if service is None:
                raise ConfigError(
                    f"{place}: {reference} must hold one Apprise URL, such as slack://…,"
                    " workflows://… or mailtos://…"
                )
            if getattr(service, "optional", False):
                raise ConfigError(
                    f"{place}: take optional= out of {reference}. With it, Apprise reports a"
                    " notice that failed as delivered"
                )
            self._recipients = {
                sha256(name)[:16]: apprise.Apprise(each, asset=asset)
                for name, each in _split(service).items()
            }
            self._markdown = service.resolve_format("text") == apprise.NotifyFormat.MARKDOWN
        filter_library_logs()  # Loading a service can import more of them.

    async def send(self, notice: Notice, told: set[str]) -> None:
        """Send a notice to each recipient not in `told`, and add them. Raises `NotDelivered`."""
        body, failure = notice.body(markdown=self._markdown), None
        form = "markdown" if self._markdown else "text"
        for name, recipient in self._recipients.items():
            if name in told:
                continue
            notify = partial(recipient.notify, body, notice.title, body_format=form)
            with capture_library_logs() as records:
                loop = asyncio.get_running_loop()
                sending = loop.run_in_executor(None, copy_context().run, notify)
                try:
                    await asyncio.shield(sending)
                finally:
                    # Stopping cannot call the message back, so learn whether it arrived.
                    if await sending:
                        told.add(name)
            if name not in told:
                failure = _failure(records)
        if failure and told:
            reached = f"{len(told)} of {len(self._recipients)} recipients have the notice"
            raise NotDelivered(f"{reached}. {failure}", refused=True)
        if failure:
            raise failure


def _split(service: Any) -> dict[str, Any]:
    """A service for each recipient, since Apprise reports one result for them all."""
    for name in ("targets", "channels"):
        recipients = getattr(service, name, None)
        if isinstance(recipients, list) and len(recipients) == len(service) > 1:
            copies = [copy.copy(service) for _ in recipients]
            for each, recipient in zip(copies, recipients, strict=True):
                setattr(each, name, [recipient])
            return dict(zip(map(repr, recipients), copies, strict=True))
    return {"": service}


def _failure(records: list[logging.LogRecord]) -> NotDelivered:
    said = " ".join(record.getMessage() for record in records if record.levelno >= logging.WARNING)
    if status := re.search(r"\berror=(\d{3})\b", said):
        return NotDelivered(f"The service answered {status[1]}", refused=int(status[1]) in REFUSALS)
    # Apprise does not say whether a mail server was down or refused this one message.
    what = "could not be reached, or refused" if "connection" in said.lower() else "did not take"
    advice = "To see why, try its URL with `apprise -vv -b test`"
    is_refusal = "connection" not in said.lower() or "email" in said.lower()
    return NotDelivered(f"The service {what} the notice. {advice}", refused=is_refusal)
