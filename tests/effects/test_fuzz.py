import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from signoff.effects import read_call
from tests.effects.reading import PLACE, cases, mutate, shell, sql
from tests.support.soak import scaled

SCALE = scaled(1, soak=50)
LANGUAGES = ["shell", "sql", "sql:mysql", "path", "path:write", "cwd", "url", "email"]


def check(reading, text):
    effect = reading.effect
    assert effect.understood or reading.risk == "destructive"
    assert reading.risk != "read" or (effect.scope == "none" and not effect.runs_code)
    assert reading.sentence.isprintable()
    if reading.part and reading.part.span:
        assert 0 <= reading.part.span[0] <= reading.part.span[1] <= len(text)
    reading.model_dump_json()


@settings(max_examples=scaled(50, soak=5_000))
@given(st.sampled_from(LANGUAGES), st.text(st.characters()) | st.lists(st.text()) | st.integers())
def test_no_value_makes_a_reader_raise(language, value):
    check(read_call({"a": language}, {"a": value}, PLACE), value)


@pytest.mark.parametrize(
    ("read", "files", "count"),
    [
        (shell, ["commands.txt", "local-reads.txt", "local-writes.txt"], 2_000),
        (sql, ["sql-reads.txt", "sql-writes.txt"], 400),
    ],
)
def test_no_mutation_makes_a_reader_raise(read, files, count):
    chance, seeds = random.Random(1), [case for file in files for case in cases(file)]
    for _ in range(count * SCALE):
        text = mutate(chance, seeds)
        check(read(text), text)


@pytest.mark.parametrize(
    ("read", "text", "limit"),
    [
        (shell, "echo " + "a" * 100_000, "100,000 characters"),
        (shell, "ls;" * 1_001, "1,000 commands"),
        (shell, "echo" + " a" * 1_001, "1,000 words"),
        (shell, "echo " + "$(echo " * 500 + ")" * 500, "30 deep"),
        (shell, "a|" * 40_000, "2,000 of the character"),
        (shell, "env " * 500 + "ls", "30 deep"),
        (shell, "for a in 1 2 3 4 5; do " * 9 + "ls" + "; done" * 9, "1,000 commands"),
        (shell, "echo " + "{a,b}" * 40, "braces"),
        (shell, "a=aaaaaaaa;" + 'a="$a$a$a";' * 30, "too much"),
        (sql, "SELECT " + "(" * 500 + "1" + ")" * 500, "30 deep"),
        (sql, "SELECT * FROM a" + " JOIN a" * 40, "too tangled"),
        (sql, "SELECT 1" + ",1" * 5_000, "10,000 tokens"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_text_past_a_limit_is_not_understood(read, text, limit):
    reading = read(text)
    assert not reading.effect.understood
    assert limit in reading.reason
