"""The `signoff` command, run in this process."""

import gc
import json
import sys
from dataclasses import dataclass

import pytest

from signoff.cli import main


@dataclass
class Printed:
    out: str
    err: str

    @property
    def objects(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(tmp_path, capsys, monkeypatch):
    """Runs in `tmp_path`, and checks the exit code."""
    monkeypatch.chdir(tmp_path)
    # What suits one command would make this long process search all its objects again and again.
    monkeypatch.setattr(gc, "set_threshold", lambda *_: None)

    def run(*words, exits=0):
        monkeypatch.setattr(sys, "argv", ["signoff", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = Printed(*capsys.readouterr())
        assert stop.value.code == exits, printed
        return printed

    return run
