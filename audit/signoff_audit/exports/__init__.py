"""Exports. Each streams from one snapshot, so memory does not grow with the log."""

from collections.abc import Iterable, Iterator
from typing import Literal

from signoff_audit.encoding import encode
from signoff_audit.exports.ocsf import api_activity
from signoff_audit.exports.spreadsheet import csv_lines
from signoff_audit.queries import Stored

LineFormat = Literal["jsonl", "csv", "ocsf"]
Format = Literal["bundle", LineFormat]


def lines(rows: Iterable[Stored], format: LineFormat, *, payloads: bool) -> Iterator[bytes]:
    """The file in pieces, each ending in its line break."""
    if format == "csv":
        return csv_lines((row.event() for row in rows), payloads=payloads)
    if format == "ocsf":
        return (encode(api_activity(row.event()), ascii_only=True) + b"\n" for row in rows)
    return map(_json_line, rows)


def _json_line(row: Stored) -> bytes:
    if row.payload is None:
        return row.body + b"\n"
    return b'%s,"payload":%s}\n' % (row.body[:-1], row.payload)
