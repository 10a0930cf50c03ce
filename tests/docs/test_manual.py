"""The manual's settings parse, and the names, commands and links that it shows exist."""

import ast
import json
import re
from functools import cache

import pytest
from typer.main import get_command

from signoff.cli.app import app
from signoff.config.settings import Settings
from signoff_connectors.files import to_model
from tests.docs.pages import PAGES, blocks
from tests.support.needs import ROOT

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@cache
def settings_keys():
    return set(Settings.model_json_schema()["properties"]) - {"$schema"}


@cache
def root_command():
    return get_command(app)


@each_page
def test_examples_import_names_that_exist(page):
    for code in blocks(page, "python"):
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("signoff"):
                public = pytest.importorskip(node.module).__all__
                assert {alias.name for alias in node.names} <= set(public)


@each_page
def test_settings_shown_are_valid(page):
    for text in blocks(page, "json"):
        if any(re.match(rf'\s*{{\s*"{key}"', text) for key in settings_keys()):
            to_model(json.loads(text), Settings, page.name)


def test_every_setting_is_in_the_reference():
    reference = (ROOT / "docs/reference/configuration.md").read_text()
    assert [key for key in settings_keys() if f"| `{key}` |" not in reference] == []


@each_page
def test_commands_and_flags_shown_exist(page):
    shell = re.split(r"[\n&|;]", "".join(blocks(page, "sh") + blocks(page, "console")))
    inline = re.findall(r"`(signoff [^`\\]*)`", page.read_text())
    for line in re.findall(r"^[ $]*signoff ([^#'\n]*)", "\n".join(shell + inline), re.MULTILINE):
        command, flags = root_command(), {"--help"}
        words = re.findall(r"[^\s\[\]]+", line)
        for before, word in zip(["", *words], words, strict=False):
            flags.update(flag for p in command.params for flag in (*p.opts, *p.secondary_opts))
            if word.startswith("--"):
                assert word.partition("=")[0] in flags, line
            elif hasattr(command, "commands") and not before.startswith("--") and word.islower():
                assert word in command.commands, line
                command = command.commands[word]


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []
