"""What a run has done so far."""

from typing import Literal

from pydantic import Field

from signoff_connectors.contract import Json, Model

Flag = Literal["untrusted", "secrets"]


class Mark(Model):
    """The call that first made a run `untrusted`, or first showed it `secrets`."""

    flag: Flag
    tool: str
    call_key: str
    """What the log knows the call by."""

    def __str__(self) -> str:
        what = "text that a stranger may have written" if self.flag == "untrusted" else "secrets"
        return f"Earlier in this run, {self.tool} could read {what}"


class Run(Model):
    """Policy's `context.run`."""

    tools: list[str] = Field(default_factory=list)
    untrusted: bool = Field(default=False, strict=True)
    secrets: bool = Field(default=False, strict=True)
    denials: int = Field(default=0, ge=0, lt=2**62, strict=True)

    def facts(self) -> Json:
        """The values that policy sees and that a decision logs."""
        return {
            "tools": self.tools,
            "untrusted": self.untrusted,
            "secrets": self.secrets,
            "denials": self.denials,
        }


class StoredRun(Run):
    """A run, with what is kept of it besides."""

    marks: list[Mark] = Field(default_factory=list)
    active_at: float | None = None
    """Kept only for the run of calls without a `run_id`."""


NEW_RUN = StoredRun.model_construct()
