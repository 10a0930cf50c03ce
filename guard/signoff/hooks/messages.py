"""Each agent's own messages and answers."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from signoff.base.recent import remember
from signoff.base.text import visible
from signoff.hooks.agents import AGENTS, Agent
from signoff.hooks.events import HookAnswer, HookEvent, named_by, place_of
from signoff_connectors.contract import Json
from signoff_connectors.errors import SignoffError
from signoff_connectors.outputs import as_json, as_text

_SESSIONS_REMEMBERED = 1024
_FILES_REMEMBERED = 256
_LONGEST_INTENT = 2000
# Well past what the log keeps, so that a secret is whole when it is masked.
_LONGEST_OUTPUT = 256 * 1024
_GEMINI_FILES = "--- Content from referenced files ---"
_GEMINI_EXIT = re.compile(r"^Exit Code: [1-9]\d*$", re.MULTILINE)


@dataclass(frozen=True)
class Sender:
    """What the hook's process knows beside the message."""

    agent: str
    parent: int
    project_dir: str
    attended: str


@dataclass
class _Session:
    intent: str | None = None
    workspace: str | None = None
    created: dict[str, None] = field(default_factory=dict)


class Reader:
    """Reads messages, and remembers each session's latest prompt. A prompt is never stored."""

    def __init__(self, guard: Path) -> None:
        self._guard = str(guard)
        self._sessions: dict[tuple[str, str], _Session] = {}

    def read(self, sender: Sender, data: bytes) -> tuple[Agent, HookEvent | None]:
        """The agent, and the event if the guard needs it. Raises `SignoffError` or `ValueError`."""
        message = json.loads(data)
        if not isinstance(message, dict):
            raise SignoffError("the agent's message is not a JSON object")
        # Cursor also runs the hooks that it finds in Claude Code's settings.
        agent = AGENTS["cursor" if "cursor_version" in message else sender.agent]
        name = str(message.get("hook_event_name"))
        kind = agent.events.get(name)
        if kind is None:
            raise SignoffError(f"{agent.title} has no event {name[:80]} that signoff knows")
        id = message.get("conversation_id") or message.get("session_id")
        session = self._session(agent, str(id))
        if kind == "prompt":
            # With `agent_id`, it is a subagent's task, which the model wrote.
            if not message.get("agent_id"):
                typed = str(message.get("prompt", "")).partition(_GEMINI_FILES)[0]
                session.intent = as_text(typed.strip()[:_LONGEST_INTENT]) or None
                session.workspace = session.workspace or message.get("cwd")
            return agent, None
        fields: Json = {"agent": agent.name, "kind": kind, "session": id}
        if kind == "end":
            return agent, HookEvent(**fields)
        args = message.get("tool_input")
        fields |= {
            "call_id": message.get("tool_use_id") or None,
            "parent_id": message.get("parent_tool_use_id"),
            "tool": message.get("tool_name") or None,
            "args": args if isinstance(args, dict) else {"input": args},
            "workspace": _workspace(agent, sender, message, session) or None,
            "cwd": message.get("cwd") or None,
        }
        if kind == "after":
            if file := _created_file(message):
                remember(session.created, file, None, _FILES_REMEMBERED)
            return agent, HookEvent(**fields, **_result(message))
        place = place_of(agent.name, str(Path.home()), self._guard, fields["workspace"])
        place = place.model_copy(update={"created": named_by(fields["args"], session.created)})
        can_prompt = _can_prompt(agent, sender, message)
        return agent, HookEvent(**fields, intent=session.intent, place=place, can_prompt=can_prompt)

    def _session(self, agent: Agent, id: str) -> _Session:
        session = self._sessions.get((agent.name, id)) or _Session()
        remember(self._sessions, (agent.name, id), session, _SESSIONS_REMEMBERED)
        return session


def write(agent: Agent, event: HookEvent | None, answer: HookAnswer, data: bytes) -> Json | None:
    """What the agent is to read. None is silence, which leaves a call to its own rules."""
    if event is None or event.kind != "before":
        return {"continue": True} if agent.name == "cursor" else None
    decision, reason = answer.decision, f"signoff: {visible(answer.reason)}"
    is_stopped = decision in ("deny", "wait")
    if agent.name == "cursor":
        told = {"user_message": reason, "agent_message": reason} if is_stopped else {}
        return {"permission": "deny" if is_stopped else "allow", **told}
    if decision == "allow" and (agent.name != "claude-code" or _is_planning(data)):
        decision = "pass"
    if decision == "pass":
        return None
    word = "deny" if is_stopped else "ask" if decision == "prompt" else "allow"
    shown = {"systemMessage": reason} if decision == "wait" else {}
    if agent.name == "gemini":
        return {"decision": word, "reason": reason, "systemMessage": reason}
    said = {"permissionDecision": word, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **said}, **shown}


def with_warning(agent: Agent, said: Json | None, fault: str) -> Json | None:
    """An answer that also shows the user a rule file's fault. Cursor has no field for that."""
    if agent.name == "cursor":
        return said
    warning = f"signoff: the last good version of a file applies. {visible(fault)}"
    shown = filter(None, ((said or {}).get("systemMessage"), warning))
    return (said or {}) | {"systemMessage": "\n".join(shown)}


def _created_file(message: Json) -> str | None:
    """Claude Code says whether a write has made a new file."""
    result = message.get("tool_response")
    if message.get("tool_name") != "Write" or not isinstance(result, dict):
        return None
    return str(result.get("filePath")) if result.get("type") == "create" else None


def _is_planning(data: bytes) -> bool:
    """In plan mode, the agent's own rules are what keeps it from making changes."""
    return bool(json.loads(data).get("permission_mode") == "plan")


def _workspace(agent: Agent, sender: Sender, message: Json, session: _Session) -> str | None:
    """Never the call's own directory where the model chooses that."""
    cwd: str | None = message.get("cwd")
    if agent.name == "gemini":
        return cwd
    if agent.name == "cursor":
        roots: list[str] = message.get("workspace_roots") or []
        return next((root for root in roots if Path(cwd or "").is_relative_to(root)), None) or next(
            iter(roots), None
        )
    if agent.name == "claude-code":
        session.workspace = sender.project_dir or session.workspace or cwd
    elif session.workspace is None:
        with (
            suppress(OSError, ValueError, LookupError, TypeError),
            Path(message["transcript_path"]).open("rb") as transcript,
        ):
            session.workspace = json.loads(transcript.readline())["payload"]["cwd"]
    return session.workspace


def _can_prompt(agent: Agent, sender: Sender, message: Json) -> bool:
    """Asked to prompt, Codex and Cursor run the call, and a headless Gemini quits."""
    if agent.name == "claude-code":
        return sender.attended != "0" and message.get("permission_mode") != "dontAsk"
    return agent.name == "gemini" and _is_interactive_gemini(sender.parent)


def _is_interactive_gemini(pid: int) -> bool:
    """Gemini does not say, so this looks at its process, which is the hook's parent or above."""
    with suppress(OSError, ValueError, IndexError):
        for _ in range(3):
            process = Path("/proc", str(pid))
            words = (process / "cmdline").read_bytes().decode(errors="replace").split("\0")
            if "-c" not in words[:2] and any("gemini" in word for word in words[:3]):
                streams = (str((process / "fd" / fd).readlink()) for fd in "01")
                flags = {word.partition("=")[0] for word in words}
                is_terminal = all(each.startswith(("/dev/pts/", "/dev/tty")) for each in streams)
                return is_terminal and flags.isdisjoint(("-p", "--prompt"))
            pid = int((process / "stat").read_text().rpartition(")")[2].split()[1])
    return False


def _result(message: Json) -> Json:
    output = as_json(message.get("tool_response", message.get("tool_output")))
    error = message.get("error") or message.get("error_message") or message.get("failure_type")
    if message["hook_event_name"] == "AfterTool" and isinstance(output, dict):
        is_shell = message.get("tool_name") == "run_shell_command"
        failed = is_shell and _GEMINI_EXIT.search(str(output.get("llmContent")))
        error = output.get("error") or (failed and failed[0])
    elif message["hook_event_name"].endswith("Failure"):
        error = error or "The tool failed"
    if isinstance(error, dict):
        error = error.get("message") or error
    text = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
    return {
        "output": output if len(text) <= _LONGEST_OUTPUT else text[:_LONGEST_OUTPUT],
        "error": as_text(str(error)[:_LONGEST_OUTPUT]) if error else None,
        "was_refused": message.get("failure_type") == "permission_denied",
    }
