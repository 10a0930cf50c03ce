"""What a guard would have made of past calls. It goes by their text, and records nothing."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from signoff.base import clock
from signoff.base.digests import sha256
from signoff.config.project import Project
from signoff.config.rule_files import read_policy
from signoff.config.settings import read_settings
from signoff.decision.decide import Call, Snapshot, decide
from signoff.decision.judge import Judge
from signoff.hooks.events import place_of
from signoff.hooks.tools import translate
from signoff.hooks.transcripts import PastCall, Session, Transcripts
from signoff.model.local_time import utc_offset
from signoff.model.reading import UNREAD
from signoff.model.runs import NEW_RUN, StoredRun
from signoff.model.tool import Grade, GradedTool
from signoff.pipeline.call_grading import grade_call
from signoff.policy import DEFAULT_POLICY, PRESETS, Policy, Request
from signoff.policy.check_settings import limit_names
from signoff.risk import grade
from signoff_connectors.contract import Principal
from signoff_overrides import Overrides, read_overrides

_SHOWN = ("command", "file_path", "url", "path")


@dataclass(frozen=True)
class Judged:
    """One past call, and its decision."""

    id: str
    tool: str
    decision: str
    risk: Grade
    reason: str
    sentence: str
    text: str
    """Its command, path or address."""
    is_shell: bool
    gravity: tuple[bool, ...]


class Preview:
    """Judges under a folder's files or, without a folder, under the `coding` preset."""

    def __init__(self, agent: str, folder: Path | None, user: Principal) -> None:
        self._agent, self._user = agent, user
        self._guard = str(folder.absolute()) if folder else None
        self._policy, self._overrides = Policy(PRESETS["coding"]), Overrides()
        self._commands, self._zone, self._limits = {}, None, []
        if folder:
            project = Project(folder)
            has_policy = project.policy_file.exists()
            self._policy = (
                read_policy(project.policy_file) if has_policy else Policy(DEFAULT_POLICY)
            )
            if project.overrides_file.exists():
                self._overrides = read_overrides(project.overrides_file)
            settings = read_settings(project)
            self._commands, self._zone = settings.commands, settings.timezone
            self._limits = limit_names(settings)
        self._tools: dict[tuple[object, ...], GradedTool] = {}

    def judge(self, transcripts: Transcripts) -> Iterator[Judged]:
        """Each call once, although a resumed session's transcript repeats the earlier ones."""
        seen = set()
        for session in transcripts.sessions.values():
            run = NEW_RUN
            for call in session.calls:
                judged, run = self._judge(call, session, run)
                key = call.id, call.tool, sha256(json.dumps(call.args))
                if not call.id or key not in seen:
                    yield judged
                seen.add(key)

    def _judge(self, past: PastCall, session: Session, run: StoredRun) -> tuple[Judged, StoredRun]:
        call = translate(self._agent, past.tool, past.args)
        key = call.descriptor.name, call.descriptor.risk, *(call.descriptor.arguments or ())
        if key not in self._tools:
            self._tools[key] = grade(call.descriptor, self._overrides, connector="host")
        folders = {"workspace": session.workspace, "cwd": past.cwd, "commands": self._commands}
        around = place_of(self._agent, session.home, self._guard, session.workspace)
        place = around.model_copy(update=folders | {"created": past.created})
        tool, reading, _ = grade_call(self._tools[key], call.args, call.args, place)
        effect, now = reading.effect if reading else UNREAD, clock.now()
        request = Request(
            self._user,
            tool,
            call.args,
            now,
            venue="hook",
            agent=self._agent,
            effect=effect,
            utc_offset=utc_offset(self._zone, now),
            known_limits=self._limits,
        )
        ruling = decide(Call(tool), Judge(self._policy, request), Snapshot(now, run=run))
        # A call that would have asked is taken to have been approved, since it did run.
        if ruling.action == "block":
            changes: dict[str, object] = {"denials": run.denials + 1}
        else:
            changes = {
                "untrusted": run.untrusted or tool.untrusted,
                "secrets": run.secrets or tool.reveals_secrets,
                "tools": sorted({*run.tools, tool.name}),
            }
        is_known = effect.understood
        judged = Judged(
            *(past.id, tool.name, ruling.action, tool.risk, ruling.reason),
            sentence=reading.sentence if reading else "",
            text=next((str(past.args[name]) for name in _SHOWN if name in past.args), ""),
            is_shell=tool.takes_programs,
            gravity=(
                effect.protected,
                is_known and tool.risk == "destructive",
                effect.scope == "remote",
                effect.scope == "machine",
                tool.reveals_secrets,
            ),
        )
        return judged, run.model_copy(update=changes)

    def lets_user_approve(self) -> bool:
        """Whether the user may approve a shell command of their own."""
        descriptor = translate("claude-code", "Bash", {}).descriptor
        tool = grade(descriptor, self._overrides, connector="host")
        call = self._user, tool, {"command": "git push"}, clock.now()
        request = Request(*call, venue="hook", known_limits=self._limits)
        return self._policy.may_approve(request, self._user).allowed
