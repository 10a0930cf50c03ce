"""The guard refuses only what a tool's schema plainly refuses, in whatever dialect."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from signoff.model.refusal import Refusal
from signoff.tools.arguments import ArgumentSchema
from signoff.tools.flat_schemas import FlatSchema
from tests.support.soak import scaled

DRAFT4 = "http://json-schema.org/draft-04/schema#"
DRAFT7 = "http://json-schema.org/draft-07/schema#"
BROKEN = {"$ref": "#/definitions/missing"}
TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def passes(schema, value, **root):
    try:
        ArgumentSchema({"properties": {"x": schema, "n": WHOLE}, **root}).complete(value)
    except Refusal as refusal:
        assert refusal.outcome.error.code == "invalid-arguments"
        return False
    return True


@pytest.mark.parametrize("root", [{}, {"$schema": DRAFT4}, {"$schema": DRAFT7}, {"$schema": 7}])
@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"multipleOf": 0.01}, 19.99, 19.995),
        ({"multipleOf": 0.01}, 123456789012.34, 0.001),
        ({"multipleOf": 0.1}, 0.1 + 0.2, 0.35),
        ({"multipleOf": 10**9}, 10**30, 10**30 + 1),
        ({"minimum": 0, "exclusiveMinimum": True}, 0.5, 0),
        ({"maximum": 9, "exclusiveMaximum": False}, 9, 10),
        ({"exclusiveMinimum": 0}, 0.5, 0),
        ({**TEXT, "nullable": True, "enum": ["a"]}, None, "b"),
        ({**WHOLE, "x-nullable": True}, None, "1"),
        (WHOLE, 1.0, 1.5),
        ({"items": [TEXT], "additionalItems": WHOLE}, ["a", 1], ["a", "b"]),
        ({"prefixItems": [TEXT], "items": WHOLE}, ["a", 1], [1]),
        ({"dependencies": {"a": ["b"]}}, {"a": 1, "b": 1}, {"a": 1}),
        ({"properties": {"id": {"readOnly": True}}, "required": ["id", "a"]}, {"a": 1}, {}),
        ({"properties": {"b": {"default": 1}}, "required": ["b", "a"]}, {"a": 1}, {}),
        ({**TEXT, "required": True}, "a", 1),
        ({"oneOf": [WHOLE, {"type": "number"}]}, 1, "1"),
        ({"pattern": r"^\W+$"}, "é", "a"),
        ({"pattern": r"^\w+$"}, "é", "-"),
        ({"$schema": DRAFT4, "multipleOf": 0.01}, 19.99, 0.001),
        ({"properties": {"a": "string", "b": BROKEN, "c": WHOLE}}, {"a": 1, "b": 1}, {"c": ""}),
        ({"if": TEXT, "then": {"minLength": 2}, "else": {"not": {"const": 1}}}, 2, 1),
    ],
)
def test_each_dialect_is_read_as_its_authors_mean_it(root, schema, good, bad):
    assert passes(schema, {"x": good}, **root)
    assert not passes(schema, {"x": bad}, **root)


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        *((BROKEN, {}), ({"$ref": "other.json"}, 1), ({"$ref": 7}, {}), ({"$id": 7}, {})),
        *(({"type": 7}, {}), ({"type": "int"}, 1), ({"type": "STRING"}, "a"), (None, 1)),
        *(({"minimum": "5"}, 1), ({"enum": []}, 1), ({"enum": "ab"}, "c"), ({"anyOf": []}, 1)),
        *(({"properties": []}, {"a": 1}), ({"required": "id"}, {"id": 1}), ({"allOf": 1}, {})),
        ({"multipleOf": 0}, 1),
        ({"pattern": r"^(?<word>\p{L}+)$"}, "é"),
        ({"pattern": "^[^]a[b]$"}, "\nab"),
        ({"pattern": "^[[:alpha:]]+$"}, "abc"),
        ({"pattern": "/^[a-z]+$/i"}, "ABC"),
        ({"pattern": r"^[\uD83C-\uD83E][\uDC00-\uDFFF]$"}, "🎉"),
        ({"patternProperties": {r"^\p{L}$": {}}, "additionalProperties": False}, {"é": 1}),
        ({"not": {"pattern": r"\p{Cc}"}}, "a"),
        ({"not": BROKEN}, "a"),
        ({"if": BROKEN, "then": False}, "a"),
        ({"contains": BROKEN, "maxContains": 1}, [1, 2]),
    ],
)
def test_what_cannot_be_checked_is_left_to_the_tool_and_costs_no_other_check(schema, value):
    assert passes(schema, {"x": value})
    assert not passes(schema, {"x": value, "n": "1"})


def test_references_in_a_circle_end():
    own = {"$ref": "#/properties/x"}
    assert passes({"allOf": [own, own], "properties": {"a": own | {"default": {}}}}, {"x": {}})


def test_older_drafts_ignore_what_stands_beside_a_reference():
    schema = {"$ref": "#/properties/n", "maximum": 1}
    assert passes(schema, {"x": 2}, **{"$schema": DRAFT7})
    assert not passes(schema, {"x": 2})


def test_choices_that_nest_and_overlap_do_not_multiply_the_work():
    node = {"properties": {"next": {"$ref": "#/properties/x"}}}
    value = {}
    for _ in range(30):
        value = {"next": value}
    assert passes({"anyOf": [node, {"properties": dict(node["properties"])}]}, {"x": value})


_leaves = st.none() | st.booleans() | st.integers(-2, 3) | st.sampled_from(["a", "string", "#"])
_words = st.sampled_from([*sorted(Draft202012Validator.VALIDATORS), "a", "default", "then", "$id"])
_json = st.recursive(
    _leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_words, inner, max_size=3)
)


@settings(max_examples=scaled(150, soak=20_000), derandomize=True, deadline=None)
@given(schema=st.dictionaries(_words, _json, max_size=4), value=_json)
def test_no_schema_breaks_the_check_and_nothing_valid_is_refused(schema, value):
    verdict = passes(schema, {"x": value})
    try:
        Draft202012Validator.check_schema(schema)
        is_valid = "$ref" not in repr(schema) and Draft202012Validator(schema).is_valid(value)
    except Exception:
        return
    assert verdict or not is_valid


_scalars = st.sampled_from([None, True, 1, 1.0, 1.5, "a", "", [], {"a": 1}])
_names = st.sampled_from(["a", "A", "b", "c"])
_types = st.sampled_from(["string", "integer", "number", "boolean", "null", "object", "text"])
_typed = st.fixed_dictionaries(
    {"type": _types | st.lists(_types, max_size=2)},
    optional={"default": _scalars, "format": st.just("email")},
)
_parameter = (
    _typed
    | st.builds(lambda choices: {"anyOf": choices}, st.lists(_typed, max_size=2))
    | st.builds(dict.__or__, _typed, st.dictionaries(_words, _json, max_size=1))
)
_flat = st.fixed_dictionaries(
    {"properties": st.dictionaries(_names, _parameter, min_size=1)},
    optional={"required": st.lists(_names, max_size=1), "additionalProperties": st.booleans()},
)


@settings(max_examples=scaled(60, soak=5000), derandomize=True, deadline=None)
@given(schema=_flat)
def test_what_fits_by_types_alone_passes_the_validator_with_the_same_defaults(schema):
    quick, full = ArgumentSchema(schema), ArgumentSchema({"allOf": [schema]})
    values = [None, True, 1, 1.0, 1.5, "a", [], {}]

    for args in [{}, *({name: value} for name in "aAb" for value in values)]:
        if FlatSchema.of(schema).accepts(args):
            assert repr(quick.complete(args)) == repr(full.complete(args))


@pytest.mark.parametrize(
    ("args", "is_recognised"),
    [
        ({"to": "a", "count": 2}, True),
        ({"to": "a", "note": None}, True),
        ({"count": 2}, False),
        ({"to": "a", "count": True}, False),
        ({"to": "a", "cents": 5}, False),
        ({"to": "a", "To": "b"}, False),
    ],
)
def test_only_plain_values_of_plain_parameters_skip_the_validator(args, is_recognised):
    note, cents = {"anyOf": [TEXT, {"type": "null"}]}, {**WHOLE, "minimum": 10}
    properties = {"to": TEXT, "count": {**WHOLE, "default": 1}, "note": note, "cents": cents}

    flat = FlatSchema.of({"type": "object", "properties": properties, "required": ["to"]})

    assert flat.accepts(args) is is_recognised
