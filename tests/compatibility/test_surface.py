import pytest

from tests.compatibility import surface
from tests.support import needs


@pytest.fixture(scope="module")
def current():
    for extra in ("agents", "claude_agent_sdk", "langchain", "pydantic_ai", "web3"):
        needs.module(extra)
    return surface.current()


def test_no_public_name_parameter_flag_setting_or_route_has_gone(current):
    assert list(surface.breaks(surface.recorded(), current)) == []


def test_all_that_is_public_is_on_record(current):
    assert surface.recorded() == current, "run python -m tests.compatibility.surface"


@pytest.mark.parametrize(
    ("now", "complaints"),
    [
        ({}, ["f is gone"]),
        ({"f": ["0:a"]}, ["f lost b?"]),
        ({"f": ["0:c?", "1:a", "b?"]}, ["f lost 0:a", "f needs 1:a"]),
        ({"f": ["0:a", "b"]}, ["f lost b?", "f needs b"]),
        ({"f": ["0:a?", "b?", "c?"], "g": []}, []),
    ],
)
def test_the_check_tells_a_break_from_an_addition(now, complaints):
    assert list(surface.breaks({"f": ["0:a", "b?"]}, now)) == complaints
