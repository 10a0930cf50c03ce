"""A project's development servers, known by their usual ports and commands, and stopping them."""

import re

from signoff.effects.findings import NUMBER
from signoff.effects.names import is_listed
from signoff.effects.shell.state import Shell, State, Word, spaced

OWN_PROCESS = Word(f"%{NUMBER}")
"""The id of a job or a development server, written as a job to tell it from any other process."""

_SIGNAL = r"(?:-(?:[0129]|15|(?:SIG)?(?:HUP|INT|TERM|KILL)) )?"
_KILL = re.compile(rf"{_SIGNAL}(?:%[0-9\1]+ )+")
_PKILL = re.compile(rf"{_SIGNAL}(?:-f )?(\w[\w ./:=-]*) ")
_FUSER = re.compile(r"-k ([0-9]+)/tcp ")
_LSOF = re.compile(r"(?:-[nP]+ )*(?:-ti|-t -i) ?(?:tcp)?:([0-9,]+) (?:-stcp:listen )?", re.I)
_LSOF_ENDING_IN_T = re.compile(r"-i ?(?:tcp)?:([0-9,]+) (?:-stcp:listen )?-t ", re.I)
# The guard's own service answers below /v1, and may have been given any port.
_ADDRESS = re.compile(
    r"(?:https?://)?(?:localhost|127\.0\.0\.1|\[::1\]):([0-9]+)(?!/v1/)(?:[/?].*)?"
)


def is_own_machine(shell: Shell, state: State) -> bool:
    """Whether a command runs beside a workspace, as its user."""
    return bool(shell.findings.place.workspace) and not state.floor and not state.away


def is_own_address(url: str) -> bool:
    """Whether a URL is on this machine, at a port that development servers take."""
    return _has_usual_ports(_ADDRESS.fullmatch(url))


def lists_own_processes(words: list[Word]) -> bool:
    """Whether `lsof` with these words prints only the ids of what uses such a port."""
    text = spaced(words)
    return _has_usual_ports(_LSOF.fullmatch(text) or _LSOF_ENDING_IN_T.fullmatch(text))


def stops_own_processes(name: str, words: list[Word]) -> bool:
    """Whether a command signals only the shell's own jobs or development servers."""
    text = spaced(words)
    if name == "pkill":
        found = _PKILL.fullmatch(text.replace(".*", " "))
        is_one_pattern = sum(not word.text.startswith("-") for word in words) == 1
        if not found or not is_one_pattern or words[-1].text.startswith("-"):
            return False
        return is_listed(found[1].replace(" ", "+"), "servers", "commands")
    if name == "fuser":
        return _has_usual_ports(_FUSER.fullmatch(text))
    if name == "kill-port":
        return _has_usual_ports(re.fullmatch(r"([0-9, ]+) ", text))
    return name == "kill" and _KILL.fullmatch(text) is not None


def _has_usual_ports(found: re.Match[str] | None) -> bool:
    ports = re.split("[, ]", found[1]) if found else [""]
    return all(is_listed(port, "servers", "ports") for port in ports)
