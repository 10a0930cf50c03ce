"""How much harm a tool can do, worked out from what is known of it. Nothing here does I/O."""

from signoff.risk.grading import grade

__all__ = ["grade"]
