import json
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from signoff_connectors.onchain.amounts import for_policy, to_units, to_whole
from signoff_connectors.onchain.tool import Declined

UNITS = st.integers(0, 2**256 - 1) | st.integers(0, 10**33)
DECIMALS = st.integers(0, 77) | st.just(18)
CEDAR_MAX = (2**63 - 1) // 10**4


@given(UNITS, DECIMALS)
def test_no_digit_is_lost_either_way(units, decimals):
    whole = to_whole(units, decimals)
    assert Fraction(whole) == Fraction(units, 10**decimals)
    assert to_units(whole, decimals) == units


def test_excess_decimals_are_refused_but_trailing_zeros_are_not():
    assert to_units("8.2000000000", 6) == 8_200_000
    with pytest.raises(Declined, match="more than 6 decimal places"):
        to_units("0.0000001", 6)


@given(UNITS, DECIMALS)
def test_policy_never_sees_less_than_is_spent_or_more_than_is_received(units, decimals):
    exact = min(Fraction(units, 10**decimals), CEDAR_MAX)
    spent = Fraction(json.dumps(for_policy(units, decimals)))
    received = Fraction(json.dumps(for_policy(units, decimals, round_up=False)))
    step = Fraction(1, 10**4) if exact < 10**11 else 1
    assert received <= exact <= spent <= min(received + step, CEDAR_MAX)
    assert spent % step == received % step == 0
