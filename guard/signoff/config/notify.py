"""The `notify` section of guard.json."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from signoff.base.text import matches
from signoff.model.tool import Grade
from signoff_audit.filters import Kind
from signoff_connectors.contract import Model, Status
from signoff_connectors.durations import Duration, format_duration
from signoff_connectors.files import ENV_REFERENCE, suggestion

T = TypeVar("T")

Topic = Literal["approvals", "expiries", "unknown-outcomes", "tool-changes"]


def _only_a_reference(text: str) -> str:
    found = ENV_REFERENCE.fullmatch(text.strip())
    if not found or found[2] is not None:
        raise ValueError(
            "this file is kept in the audit log, so put the whole value in an environment"
            ' variable and write "${ITS_NAME}" here'
        )
    return found[0]


Reference = Annotated[str, AfterValidator(_only_a_reference)]
OneOrMore = Annotated[
    list[T],
    Field(min_length=1),
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
]


class EventFilter(Model):
    """Which events are sent. One must pass every key that is given, by having any of its values."""

    kind: OneOrMore[Kind] | None = None
    outcome: OneOrMore[Status] | None = None
    risk: OneOrMore[Grade] | None = None
    action: OneOrMore[str] | None = None
    tool: OneOrMore[str] | None = None
    toolkit: OneOrMore[str] | None = None
    connector: OneOrMore[str] | None = None
    principal: OneOrMore[str] | None = None
    agent: OneOrMore[str] | None = None


class Route(Model):
    """Which calls a channel is told of.

    A call must pass every key that is given, by having any of its values. `*` is any text.
    """

    tool: OneOrMore[str] | None = None
    toolkit: OneOrMore[str] | None = None
    risk: OneOrMore[Grade] | None = None
    policy: OneOrMore[str] | None = None
    """The `@id` of one of its deciding policies."""

    def matches(
        self, tool: str | None, toolkit: str | None, risk: str | None, policies: Iterable[str]
    ) -> bool:
        """As in policy, an ungraded tool counts as destructive too."""
        risks = [risk, "destructive"] if risk == "ungraded" else [risk]
        pairs: list[tuple[Sequence[str] | None, Iterable[str | None]]] = [
            (self.tool, [tool]),
            (self.toolkit, [toolkit]),
            (self.risk, risks),
            (self.policy, policies),
        ]
        return all(wanted is None or _any_match(has, wanted) for wanted, has in pairs)


def _any_match(names: Iterable[str | None], patterns: Sequence[str]) -> bool:
    return any(matches(name, pattern) for name in names if name for pattern in patterns)


class Escalation(Model):
    """Who else is told of a call that is still waiting, and when."""

    url: Reference
    after: Duration


class NoticeSettings(Model):
    """An Apprise address, and what people are told there."""

    url: Reference
    about: OneOrMore[Topic] = Field(default=list(get_args(Topic)))
    tenant: str | None = None
    filter: Route = Field(default_factory=Route)
    exclude: Route | None = None
    remind_after: Duration | None = None
    escalate: Escalation | None = None
    gather: Duration = timedelta(seconds=2)
    """A notice waits this long for more of a burst."""

    @field_validator("exclude")
    @classmethod
    def _not_everything(cls, route: Route | None) -> Route | None:
        if route == Route():
            raise ValueError("name a tool, toolkit, risk or policy, or leave this key out")
        return route

    @property
    def delay(self) -> timedelta:
        """How long after an event its notice is due."""
        return timedelta(0)

    def wants(
        self,
        tool: str | None,
        toolkit: str | None,
        risk: str | None = None,
        policies: Iterable[str] = (),
    ) -> bool:
        """Whether news of such a call is routed here."""
        reads_policy = self.filter.policy or (self.exclude and self.exclude.policy)
        call = tool, toolkit, risk, list(policies) if reads_policy else []
        return self.filter.matches(*call) and not (self.exclude and self.exclude.matches(*call))

    def reminders(self) -> Iterator["ReminderSettings"]:
        """The followers that send its reminders and escalations."""
        if self.remind_after:
            yield ReminderSettings(**dict(self), step="remind", after=self.remind_after)
        if self.escalate:
            yield ReminderSettings(**dict(self) | dict(self.escalate), step="escalate")


class ReminderSettings(NoticeSettings):
    """Reminders or escalations, for the calls that are still waiting `after` they first asked."""

    step: Literal["remind", "escalate"]
    after: Duration

    @property
    def delay(self) -> timedelta:
        """How long after an event its notice is due."""
        return self.after


class WebhookSettings(Model):
    """An endpoint, and the secret that signs what is sent to it."""

    url: Reference
    secret: Reference


class EventSettings(WebhookSettings):
    """A webhook that is sent the matching events."""

    filter: EventFilter = Field(default_factory=EventFilter)
    tenant: str | None = None
    payloads: bool = False
    backfill: bool = False
    """A new follower starts at the log's first event."""


class CheckpointSettings(WebhookSettings):
    """A webhook that is sent the newest checkpoint, at most once in `every`."""

    every: Duration = timedelta(minutes=1)


FollowerSettings = NoticeSettings | EventSettings | CheckpointSettings


class NotifySettings(Model):
    """The `notify` key of guard.json: the followers of each kind, by name."""

    notices: dict[str, NoticeSettings] = Field(default_factory=dict)
    events: dict[str, EventSettings] = Field(default_factory=dict)
    checkpoints: dict[str, CheckpointSettings] = Field(default_factory=dict)

    @field_validator("notices", "events", "checkpoints")
    @classmethod
    def _plain_names(cls, section: dict[str, Any]) -> dict[str, Any]:
        if not all(re.fullmatch(r"[\w-]{1,64}", name) for name in section):
            raise ValueError("a follower's name has 1 to 64 letters, digits, - or _")
        return section

    def followers(self) -> dict[str, FollowerSettings]:
        """By full name, such as `events.siem`."""
        found = {f"{kind}.{name}": each for kind, section in self for name, each in section.items()}
        for name, notices in self.notices.items():
            found |= {
                f"notices.{name}.{reminder.step}": reminder for reminder in notices.reminders()
            }
        return found

    def doubts(self, known: Mapping[str, list[str]], longest_wait: timedelta) -> Iterator[str]:
        """Settings under which a notice would never be sent. `known` is by a route's keys."""
        for name, each in self.notices.items():
            routes = filter(None, (each.filter, each.exclude))
            named = ((k, v) for route in routes for k in known for v in getattr(route, k) or ())
            for key, value in named:
                if not _any_match(known[key], [value]):
                    advice = suggestion(value, known[key])
                    yield f'notices.{name}: "{value}" matches no known {key}.{advice}'
            for reminder in (
                reminder for reminder in each.reminders() if reminder.after >= longest_wait
            ):
                expiry = f"calls expire after {format_duration(longest_wait)}"
                yield f"notices.{name}.{reminder.step} is never due, since {expiry}"

    def secrets(self) -> Iterator[str]:
        """Those that this process has. One that delivers nothing needs none of them."""
        for follower in self.followers().values():
            yield _value_of(follower.url)
            if isinstance(follower, WebhookSettings):
                yield from _value_of(follower.secret).split()


def _value_of(reference: str) -> str:
    return os.environ.get(reference.strip("${}"), "")
