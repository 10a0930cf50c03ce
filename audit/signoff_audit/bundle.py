"""The layout of a bundle, which its writer and its verifier share."""

from pydantic import AwareDatetime, ConfigDict, Field

from signoff_connectors.contract import Model

FORMAT = "signoff/bundle@1"

MANIFEST = "manifest.json"
CHECKPOINT = "checkpoint"
KEY = "key"
KEYS = "keys.jsonl"
EVENTS = "events.jsonl"
PAYLOADS = "payloads.jsonl"
LEAVES = "leaves"
PROOFS = "proofs.jsonl"
SUPPORT = "support.jsonl"
DOCUMENTS = "documents"
DOCUMENT_SUFFIXES = POLICY_SUFFIX, JSON_SUFFIX = ".cedar", ".json"


class Manifest(Model):
    """What a bundle claims to hold. It is not signed: verification proves or refutes it."""

    model_config = ConfigDict(extra="ignore")

    format: str = FORMAT
    start: AwareDatetime | None = None
    end: AwareDatetime | None = None
    filters: dict[str, list[str]] = Field(default_factory=dict)
