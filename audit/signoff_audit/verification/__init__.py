"""Checking a log, in its database or as a bundle. It needs no private key and changes nothing."""

from signoff_audit.verification.bundle import verify_bundle
from signoff_audit.verification.database import verify_database
from signoff_audit.verification.findings import Problem, Progress, Verification

__all__ = ["Problem", "Progress", "Verification", "verify_bundle", "verify_database"]
