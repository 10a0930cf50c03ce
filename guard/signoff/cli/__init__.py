"""The `signoff` command. Each command imports what it needs, so that `--help` is quick."""

from signoff.cli.app import main

__all__ = ["main"]
