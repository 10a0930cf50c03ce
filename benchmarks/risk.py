"""Scores the slug patterns against publishers' own labels, with the hints hidden.

    python benchmarks/risk.py tools.jsonl

Each line of the file is a JSON object: `server`, `name`, `params` (a list of names, or null) and
`label` (read, write, destructive, or mutating for "not a read, severity unknown").
"""

import argparse
import hashlib
import json
import time
from dataclasses import dataclass
from pathlib import Path

from signoff.risk import grade
from signoff_connectors.contract import ToolDescriptor
from signoff_overrides import Overrides


@dataclass(frozen=True)
class Result:
    server: str
    name: str
    label: str
    risk: str

    @property
    def held_out(self) -> bool:
        """A third of the publishers, by hash, so that sister servers stay on one side."""
        publisher = self.server.split("-")[0]
        return hashlib.sha256(publisher.encode()).digest()[0] % 3 == 0

    def is_right(self, ungraded_as: str = "ungraded") -> bool:
        risk = ungraded_as if self.risk == "ungraded" else self.risk
        return risk in (("write", "destructive") if self.label == "mutating" else (self.label,))


def grade_file(path: Path) -> list[Result]:
    overrides = Overrides()
    results = []
    for line in path.read_bytes().splitlines():
        row = json.loads(line)
        schema = {"type": "object", "properties": {name: {} for name in row["params"] or ()}}
        descriptor = ToolDescriptor(name=row["name"], input_schema=schema)
        tool = grade(descriptor, overrides, connector=row["server"])
        results.append(Result(row["server"], row["name"], row["label"], tool.risk))
    return results


def share(outcomes: list[bool]) -> str:
    if not outcomes:
        return "-"
    return f"{sum(outcomes) / len(outcomes):.1%} ({sum(outcomes)}/{len(outcomes)})"


def figures(results: list[Result]) -> dict[str, str]:
    return {
        "servers": str(len({r.server for r in results})),
        "non-reads graded read": share([r.risk == "read" for r in results if r.label != "read"]),
        "reads graded read": share([r.risk == "read" for r in results if r.label == "read"]),
        "accuracy, ungraded is wrong": share([r.is_right() for r in results]),
        "accuracy, ungraded is destructive": share([r.is_right("destructive") for r in results]),
        "ungraded": share([r.risk == "ungraded" for r in results]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Score the slug patterns on labelled tools.")
    parser.add_argument("file", type=Path, help="labelled tools, one JSON object a line")
    started = time.perf_counter()
    results = grade_file(parser.parse_args().file)
    elapsed = time.perf_counter() - started

    tuned = figures([r for r in results if not r.held_out])
    held_out = figures([r for r in results if r.held_out])
    print(f"{'':35}{'tuned':20}{'held out':20}all")
    for measure, overall in figures(results).items():
        print(f"{measure:35}{tuned[measure]:20}{held_out[measure]:20}{overall}")
    print(f"\nGraded {len(results)} tools in {elapsed:.2f} s")


if __name__ == "__main__":
    main()
