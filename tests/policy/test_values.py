"""No way of writing a value gets it past a forbid, and a value that nothing reads is harmless."""

from datetime import date

import pytest

from signoff.policy import Policy
from signoff.policy.shapes import Shape
from signoff_connectors.contract import Principal
from tests.support.policies import CALLS, forbidding, request, result, tool
from tests.support.references import BROKEN, SOUND, holding

INTEGER, NUMBER, TEXT, NULL = ({"type": name} for name in ("integer", "number", "string", "null"))
OVER_100 = "context.input.x > 100"
OVER_100_0 = 'context.input.x.greaterThan(decimal("100.0"))'
DEFINITIONS = {
    "a/b": INTEGER,
    "Money": {"type": "object", "properties": {"value": NUMBER}},
    "Tree": {"properties": {"size": INTEGER, "left": {"$ref": "#/$defs/Tree"}}},
    "Loop": {"$ref": "#/$defs/Loop"},
}


def judged(condition, value, schema=None):
    whole = {"type": "object", "properties": {"x": schema or {}}, "$defs": DEFINITIONS}
    return result(forbidding(condition), request({"x": value}, tool(input_schema=whole)))


def nested(depth):
    value = 1
    for _ in range(depth):
        value = {"a": value}
    return value


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (100, 0),
        (100.0, 0),
        (-(2**63), 0),
        (101, "blocked"),
        (500.0, "blocked"),
        (2**63 - 1, "blocked"),
        (2**63, "failed"),
        (2**70, "failed"),
        (1e300, "failed"),
        (100.5, "failed"),
        (float("inf"), "failed"),
        (float("nan"), "failed"),
        ("500", "failed"),
        (True, "failed"),
        (None, "failed"),
        ([500], "failed"),
        pytest.param(10**5000, "failed", id="5000 digits"),
    ],
)
def test_an_integer_is_a_long_or_fails(value, expected):
    assert judged(OVER_100, value, INTEGER) == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (100, 0),
        (0.1, 0),
        (-0.0, 0),
        (100.0001, "blocked"),
        (101, "blocked"),
        (922337203685477, "blocked"),
        (922337203685478, "failed"),
        (100.00001, "failed"),
        (1e-9, "failed"),
        (1e300, "failed"),
        (float("nan"), "failed"),
    ],
)
def test_a_number_is_a_decimal_and_is_never_rounded(value, expected):
    assert judged(OVER_100_0, value, NUMBER) == expected


def test_without_a_schema_the_value_decides():
    assert [judged(OVER_100, value) for value in (5, 500, 5.5)] == [0, "blocked", "failed"]
    assert [judged(OVER_100_0, value) for value in (5.5, 500.0, 5)] == [0, "blocked", "failed"]


@pytest.mark.parametrize(
    ("schema", "condition", "small", "large"),
    [
        ({"anyOf": [INTEGER, NULL]}, OVER_100, 5.0, 500.0),
        ({"type": ["number", "null"]}, OVER_100_0, 5, 500),
        ({"type": "number", "nullable": True}, OVER_100_0, 5, 500),
        ({"oneOf": [INTEGER, NUMBER]}, OVER_100_0, 5, 500),
        ({"allOf": [{"$ref": "#/$defs/a~1b"}]}, OVER_100, 5.0, 500.0),
        ({"enum": [5, 500]}, OVER_100, 5.0, 500.0),
        ({"$ref": "#/$defs/Loop"}, OVER_100, 5, 500),
        ({"$ref": "other.json#/x"}, OVER_100, 5, 500),
        ({"type": {"not": "valid"}, "anyOf": 3, "properties": []}, OVER_100, 5, 500),
        (
            {"anyOf": [{"$ref": "#/$defs/Money"}, NULL]},
            'context.input.x.value.greaterThan(decimal("100.0"))',
            {"value": 5},
            {"value": 500},
        ),
        (
            {"$ref": "#/$defs/Tree"},
            "context.input.x.left.left.size > 100",
            {"left": {"left": {"size": 5.0}}},
            {"left": {"left": {"size": 500.0}}},
        ),
        ({"additionalProperties": INTEGER}, "context.input.x.a > 100", {"a": 5.0}, {"a": 500.0}),
        (
            {"patternProperties": {"^a": INTEGER, "(": TEXT}, "additionalProperties": TEXT},
            "context.input.x.a > 100",
            {"a": 5.0},
            {"a": 500.0},
        ),
        ({"items": INTEGER}, "context.input.x.contains(22)", [1.0, None], [1, 22.0]),
        ({"items": NUMBER}, 'context.input.x.contains(decimal("22.0"))', [1], [1, 22]),
        ({"prefixItems": [TEXT, INTEGER]}, "context.input.x.contains(22)", ["a", 1], ["a", 22.0]),
    ],
)
def test_types_are_found_through_any_form_of_schema(schema, condition, small, large):
    assert judged(condition, small, schema) == 0
    assert judged(condition, large, schema) == "blocked"


@pytest.mark.parametrize("reference", SOUND + BROKEN)
def test_a_type_is_found_behind_a_reference(reference):
    shape = Shape.of(holding(INTEGER) | {"properties": {"x": {"$ref": reference}}})
    assert shape.field("x").types == ({"integer"} if reference in SOUND else set())


def test_facts_are_typed_by_their_own_schema():
    policy = forbidding('context.facts.usd.greaterThan(decimal("100.0"))')
    schema = {"properties": {"usd": NUMBER}}
    asked = [request(facts={"usd": usd}, facts_schema=schema) for usd in (5, 500)]
    assert [result(policy, each) for each in asked] == [0, "blocked"]


def test_null_is_absent():
    assert judged("context.input has x", None) == 0
    assert judged("context.input has x", False) == "blocked"


@pytest.mark.parametrize(
    ("condition", "value"),
    [
        ("context.input.x == 22", "22"),
        ("context.input.x == 22", 22.0),
        ("22 == context.input.x", 22.00000001),
        ("context.input.x == 22", [22]),
        ("!(context.input.x != 22)", 2**70),
        ('context.input.x == decimal("22.0")', 22),
        ('context.input.x == "22"', 22),
        ("context.input.x == true", "yes"),
        ("context.input.x == true", 1),
        ('context.input.x == "eve@example.com"', ["eve@example.com"]),
        ("[22, 23].contains(context.input.x)", "22"),
        ("context.input.x.contains(22)", [1, "22"]),
        ("context.input.x.containsAny([22])", [1, 22.0]),
        ("context.input.x.containsAll([22])", [2**70]),
        ("context.input.x == {port: 22}", {"port": "22"}),
        ("[context.input.x] == [20 + 2]", "22"),
        ("(if context.approvals < 9 then context.input else context.facts).x == 22", "22"),
        ("context.input.x.a == context.input.x.b", {"a": 5, "b": 5.0}),
        ("context.input.x == context.approvals", "0"),
    ],
)
def test_an_equality_across_kinds_fails_where_cedar_would_say_false(condition, value):
    assert judged(condition, value) == "failed"


def test_a_number_that_became_text_is_not_mistaken_for_that_text_afterwards():
    policy = forbidding('context.input.x == "7"')
    asked = [request({"x": value}) for value in (str(2**70), 2**70)]
    assert [result(policy, each) for each in asked] == [0, "failed"]


def test_an_equality_that_is_not_reached_or_truly_false_does_no_harm():
    assert judged('context.venue == "chat" && context.input.x == 22', "22") == 0
    assert judged('context.input.x == "all"', 5, {"anyOf": [TEXT, INTEGER]}) == 0
    assert judged('[22, "22"].contains(context.input.x)', "23") == 0
    assert judged("context.input.x.contains(22)", []) == 0


def test_a_permit_does_not_let_another_spelling_through_its_inequality():
    policy = Policy(f"permit {CALLS} when {{ context.input.port != 22 }};")
    ports = (80, 22, "22", 22.0)
    assert [result(policy, request({"port": p})) for p in ports] == [0, *["blocked"] * 3]


@pytest.mark.parametrize(
    ("condition", "schema", "advice"),
    [
        ("context.input.x == 22", NUMBER, 'decimal("22.0")'),
        ("context.input.x > 100", NUMBER, '.greaterThan(decimal("100.0"))'),
        (OVER_100_0, INTEGER, "Compare whole numbers with <"),
        ('context.input.x == "true"', {"type": "boolean"}, "true or false in context.input.x"),
        ('context.input.x.contains("a")', TEXT, "is text"),
        ("context.input.x.contains(1)", {"type": "array", "items": TEXT}, "compares text"),
    ],
)
def test_a_forbid_that_does_not_fit_a_schema_blocks_that_tool_only(condition, schema, advice):
    policy = forbidding(f"context.input has x && {condition}")
    verdict = policy.judge(request({}, tool(properties={"x": schema})))
    assert (verdict.approvals, verdict.cause) == (None, "policy-error")
    assert advice in verdict.reason
    assert result(policy, request({}, tool("other", properties={}))) == 0


def test_a_forbid_does_not_block_a_tool_that_it_cannot_match():
    policy = forbidding('context.input has x && context.input.x == 22 && resource == Tool::"ssh"')
    assert result(policy, request({}, tool(properties={"x": TEXT}))) == 0


@pytest.mark.parametrize("args", [{"Amount": 500}, {"amount": 5, "AMOUNT": 500}])
def test_a_key_in_another_case_fails_even_where_no_schema_declares_it(args):
    policy = forbidding("context.input has amount && context.input.amount > 100")
    assert result(policy, request({"amount": 5})) == 0
    assert result(policy, request(args)) == "failed"


def test_two_declared_keys_may_differ_by_case():
    both = tool(properties={"n": INTEGER, "N": INTEGER})
    assert result(forbidding("context.input.n > 100"), request({"n": 1, "N": 500}, both)) == 0


ESCAPES = [
    {"__entity": {"type": "User", "id": "alice"}},
    {"__extn": {"fn": "decimal", "arg": "1.0"}},
    {"__extn": {"fn": "unknown", "arg": "x"}},
    {"__expr": "principal"},
]


@pytest.mark.parametrize("escape", ESCAPES)
@pytest.mark.parametrize("place", ["context.input.x", "context.facts.x", 'principal.getTag("x")'])
def test_escape_keys_are_data_everywhere(escape, place):
    def asked(value):
        who = Principal(subject="alice", attributes={"x": value})
        return request({"x": value}, by=who, facts={"x": value})

    interpreted = Policy(
        f"permit {CALLS} when {{ {place} == principal }};"
        f"permit {CALLS} when {{ {place}.contains(principal) }};"
        f'permit {CALLS} when {{ {place}.lessThan(decimal("2.0")) }};'
    )
    assert result(interpreted, asked(escape)) == "blocked"
    assert result(interpreted, asked([escape])) == "blocked"
    assert result(forbidding(f"{place}.isEmpty()"), asked([escape, {"a": escape}])) == 0


@pytest.mark.parametrize(
    "odd",
    [
        0.1234567,
        None,
        2**70,
        float("nan"),
        "\ud800",
        {"\ud800": 1},
        nested(500),
        date.min,
        *ESCAPES,
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_that_no_policy_compares_never_blocks(odd):
    who = Principal(subject="alice", attributes={"odd": odd, "level": 1})
    asked = request({"x": 5, "odd": odd, "rows": [odd, 1]}, by=who, facts={"odd": odd})
    assert result(forbidding(f'{OVER_100} || principal.getTag("level") > 1'), asked) == 0
    assert result(forbidding("context.input.rows.isEmpty()"), asked) == 0
    assert result(forbidding("principal.hasTag(context.venue)"), asked) == 0


def test_the_end_of_a_huge_argument_is_judged_too():
    policy = forbidding('context.input.x like "*DROP TABLE*"')
    filler = "a" * 200_000
    asked = [request({"x": filler + end}) for end in ("", "DROP TABLE", "\ud800DROP TABLE")]
    assert [result(policy, each) for each in asked] == [0, "blocked", "blocked"]
