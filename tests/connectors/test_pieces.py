import json

import pytest
from pydantic_core import from_json, to_json

from signoff.base.digests import canonical, digest, digest_by_value, sha256
from signoff_connectors.outputs import as_json
from signoff_connectors.pieces import copied, encoded, taking_turns

ROWS = [{"id": n, "note": f"é{n}", "rate": n / 2, "none": None} for n in range(1500)]
VALUES = {
    "rows": ROWS,
    "wrapped": {"z": [], "null": None, "page": {"rows": ROWS, "more": {}}, "a": (ROWS, None, ROWS)},
    "wide": {f"k{n * 7 % 3001}": [n] for n in range(3001)},
    "number keys": {7: ROWS, 3: "x"},
    "text": ["x" * 40_000, {"y": "null" * 10_000}],
    "small": {"b": 1, "a": [2]},
}


@pytest.fixture(autouse=True)
def in_pieces():
    with taking_turns():
        yield


def through_json(value):
    return from_json(to_json(value))


def nested(value, depth):
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize("value", VALUES.values(), ids=VALUES)
def test_pieces_add_up_to_what_one_pass_gives(value):
    assert encoded(value, to_json) == to_json(value)
    assert to_json(copied(value, through_json)) == to_json(through_json(value))
    assert digest("tool", value) == sha256(canonical(("tool", value)))


def test_no_pass_takes_more_than_a_small_part_of_many_rows():
    sizes = []

    def measured(piece):
        sizes.append(len(text := to_json(piece)))
        return text

    encoded(VALUES["wrapped"], measured)
    copied(VALUES["wrapped"], lambda piece: from_json(measured(piece)))
    assert max(sizes) < len(to_json(ROWS)) / 100


def test_a_whole_float_among_many_rows_is_still_its_integer():
    assert digest_by_value([*ROWS, 5.0, 1e22]) == digest_by_value([*ROWS, 5, 10**22])


@pytest.mark.parametrize("depth", range(194, 202))
def test_a_large_result_is_too_deep_where_a_small_one_is(depth):
    deep = nested(1, depth)
    small, large = as_json([[1, deep]]), as_json([[ROWS, deep]])
    assert type(large) is type(small)
    assert isinstance(small, str) or large == [[ROWS, deep]]


def test_a_value_that_holds_itself_gets_the_encoders_own_error():
    value = {"rows": ROWS}
    value["self"] = value
    with pytest.raises(ValueError, match="Circular"):
        encoded(value, lambda piece: json.dumps(piece, separators=(",", ":")).encode())
