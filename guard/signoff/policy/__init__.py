"""Cedar policy: how many approvals a call needs, and who may give them. No I/O and no clock."""

from typing import TYPE_CHECKING

from signoff.policy.engine import Policy
from signoff.policy.presets import DEFAULT_POLICY, PRESETS
from signoff.policy.request import MAX_APPROVALS, Permission, Request, Verdict
from signoff_connectors.lazy import lazy_exports

if TYPE_CHECKING:
    from signoff.policy.check import Finding
else:
    __getattr__ = lazy_exports(__name__)

__all__ = [
    "DEFAULT_POLICY",
    "MAX_APPROVALS",
    "PRESETS",
    "Finding",
    "Permission",
    "Policy",
    "Request",
    "Verdict",
]
