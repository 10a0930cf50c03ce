import json

import pytest
from pydantic import TypeAdapter, ValidationError

from signoff.effects import Commands, Place, Reading
from signoff.effects.shell import entries, running, table
from tests.effects.reading import PLACE, cases, shell, summary


def labelled():
    groups = {}
    for line in cases("commands.txt"):
        if line.startswith("[") and line.endswith("]"):
            group = groups.setdefault(line[1:-1], [])
        else:
            group.append(line)
    return groups


@pytest.mark.parametrize(("expected", "commands"), labelled().items(), ids=labelled())
def test_commands_get_their_grade_and_scope(expected, commands):
    found = {command: summary(shell(command)) for command in commands}
    assert {command: got for command, got in found.items() if got != expected} == {}


@pytest.mark.parametrize(
    ("command", "sentence", "marked"),
    [
        (
            "echo é && git push -f origin main | cat",
            "Force-pushes to origin",
            "git push -f origin main",
        ),
        ("ls; rm -r ~/a ~/b", "Deletes ~/a, ~/b, outside the workspace", "rm -r ~/a ~/b"),
        ("echo $(cat .env)", "Reads .env, and may reveal secrets", "cat .env"),
        ("ls; bash -c 'rm a'", "Deletes a", "bash -c 'rm a'"),
        ("ls | frob", "Not understood, because a program is not known: frob", "frob"),
        ("rm 'a\u202eb'", "Deletes a<U+202E>b", "rm 'a\u202eb'"),
        ("psql -c 'delete from t'", "Deletes every row of t: no WHERE", "psql -c 'delete from t'"),
    ],
)
def test_the_approver_is_told_the_gravest_part(command, sentence, marked):
    reading = shell(command)
    assert reading.sentence == sentence
    assert command[slice(*reading.part.span)] == marked


def test_the_reason_holds_none_of_the_calls_values():
    for command in (
        "rm ~/ann-b.txt",
        "ann-b",
        "./ann-b",
        "curl -d a ann-b.example",
        "ls --ann-b )",
    ):
        assert "ann-b" not in shell(command).reason


def test_the_effect_has_the_fields_that_policy_sees():
    reading = shell("sudo git -C a push https://Example.COM./a && psql -c 'select * from A.b'")
    assert reading.effect.to_json() == {
        "understood": True,
        "protected": False,
        "commands": ["SELECT", "git push", "psql", "sudo"],
        "scope": "remote",
        "runs_code": False,
        "hosts": ["example.com"],
        "tables": ["a.b"],
        "recipients": [],
        "domains": [],
    }
    assert reading.open_world and reading.chooses_host
    assert Reading.model_validate(json.loads(json.dumps(reading.to_json()))) == reading


def test_what_is_not_understood_has_no_sets_to_pass_a_policy():
    reading = shell("git status; frob")
    assert reading.risk == "destructive"
    assert reading.effect.to_json() == {"understood": False, "protected": False}


def test_this_machines_own_server_is_not_the_open_world():
    reading = shell("curl localhost:8000")
    assert reading.chooses_host and not reading.open_world


def test_only_a_command_that_prints_strangers_text_is_the_open_world():
    strangers = ["gh issue view 1", "gh pr diff", "gh api user", "gh run list", "npm search a"]
    strangers += ["gh pr view --json url,title", "curl $URL", "gh pr view $N", "curl -i a.example"]
    strangers += [f"curl -so /dev/null {more} a.example" for more in ("-v", "-w %header{a}", "b.c")]
    others = ["gh pr create -t a -b b", "gh pr checks", "gh auth status", "npm view a version"]
    others += ["gh pr view --json url,state", "curl -so /dev/null -w %{http_code} a.example"]
    others += ["curl --odd localhost:3000", "git fetch", "git push", "npm install a"]
    assert [each for each in strangers + others if shell(each).open_world] == strangers


def test_an_argv_list_is_read_as_words():
    assert summary(shell(["echo", "a; rm b", "$(rm c)"])) == "read"
    assert summary(shell(["bash", "-lc", "ls; rm b"])) == "destructive workspace"
    assert summary(shell([])) == summary(shell(["ls", 1])) == "unknown"


def test_without_a_workspace_every_change_is_to_the_machine():
    assert summary(shell("touch a", Place())) == "write machine"
    assert summary(shell("cat a", Place())) == "read"


def test_a_search_is_protected_only_where_it_reaches_the_guards_data():
    place = PLACE.model_copy(update={"guard": f"{PLACE.workspace}/.vendo"})
    for command in ("grep -r a .", "rg --hidden a", "cp -r . /tmp/b", "git clean -fdx"):
        assert shell(command, place).effect.protected, command
    for command in ("rg a", "grep -r a src", "grep -r --include=*.py a .", "git grep a", "ls -R"):
        assert summary(shell(command, place)) == "read", command


def test_a_project_adds_programs_in_the_tables_own_form():
    commands = TypeAdapter(Commands).validate_python(
        {
            "shopctl": {"options": "-v --out=write", "verbs": {"read": "orders/list|show"}},
            "shopctl refund": {"does": "destructive remote", "says": "Refunds {0}"},
            "git lg": {"does": "read"},
        }
    )
    place = PLACE.model_copy(update={"commands": commands})
    assert summary(shell("shopctl -v orders list && git lg && git status", place)) == "read"
    assert summary(shell("shopctl orders list --out ~/a", place)) == "write machine"
    assert summary(shell("shopctl orders list --odd", place)) == "unknown"
    assert shell("shopctl refund o1", place).sentence == "Refunds o1"
    assert summary(shell("shopctl orders list")) == "unknown"


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"does": "raed"}, '"raed" is not an effect'),
        ({"when": {"-n": "raed"}}, "when.-n.does"),
        ({"does": "read remote"}, "a read changes nothing"),
        ({"options": "-o=wirte"}, '"wirte" is not a role'),
        ({"options": "-a, -b"}, "is not an option"),
        ({"operands": "read... write..."}, "only one role"),
    ],
)
def test_a_mistaken_entry_is_refused_with_its_cause(entry, cause):
    with pytest.raises(ValidationError, match=cause):
        TypeAdapter(Commands).validate_python({"a": entry})


def test_every_entry_of_the_table_is_valid():
    assert all(table.find_rule(name, {}) for name in table.sections())


def test_every_role_has_a_meaning():
    plain = {"text", "pattern", "exclude", "shell", "cwd", "task-or-tool"}
    assert set(entries.ROLES) == {*running.READERS, *entries.TAKES_THE_REST, *plain}
