"""The manual's policies do what it says."""

import json
import re
from pathlib import Path

import pytest

from signoff.config.settings import Settings
from signoff.pipeline.policy_cases import CaseFile, run_case
from signoff.policy import DEFAULT_POLICY, Policy
from signoff_overrides import Overrides
from tests.support.policies import NOON

DOCS = Path(__file__).parents[2] / "docs"
INTRODUCTION, *RECIPES = (DOCS / "guides/policy-recipes.md").read_text().split("\n## ")
MANUAL = (DOCS / "reference/policy.md").read_text()
COMMANDS = (DOCS / "reference/policy-commands.md").read_text()


def blocks(language, text):
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)


def block(language, text):
    [found] = blocks(language, text)
    return found


def failures(policy, file, settings):
    tools = file.described(Overrides())
    return [
        line for case in file.cases for line in run_case(case, policy, tools, NOON, None, settings)
    ]


@pytest.mark.parametrize(
    "recipe", [INTRODUCTION, *RECIPES], ids=lambda recipe: recipe.splitlines()[0]
)
def test_a_recipe_passes_the_check_and_cases_that_fail_without_it(recipe):
    whole = json.loads(block("json", INTRODUCTION))
    *shown, cases = map(json.loads, blocks("json", recipe))
    settings = Settings.model_validate(shown[0] if shown else {})
    file = CaseFile.model_validate(whole if recipe is INTRODUCTION else whole | {"cases": cases})
    policy = Policy(DEFAULT_POLICY + block("cedar", recipe))
    assert policy.check(file.described(Overrides()).values(), settings) == []
    assert failures(policy, file, settings) == []
    assert failures(Policy(DEFAULT_POLICY), file, settings) != []


def test_the_manual_shows_the_real_default_and_cases_that_pass_on_it():
    shown = block("cedar", MANUAL)
    assert all(rule.strip() in DEFAULT_POLICY for rule in shown.split("\n\n"))
    file = CaseFile.model_validate_json(block("json", COMMANDS))
    assert failures(Policy(shown), file, Settings()) == []
