"""Amounts are integers of base units. Floats drift and `Decimal` rounds past 28 digits."""

from typing import Annotated

from pydantic import PlainSerializer

from signoff_connectors.onchain.tool import Declined

MAX_UINT256 = 2**256 - 1
_POLICY_PLACES = 4
_POLICY_FRACTIONS_BELOW = 10**11
POLICY_MAX = (2**63 - 1) // 10**_POLICY_PLACES

Units = Annotated[int, PlainSerializer(str, return_type=str)]
"""Stored as text, which no reader of JSON rounds."""


def to_units(whole: str | int, decimals: int) -> int:
    """`"8.2"` at 6 decimals is 8200000."""
    integer, _, fraction = str(whole).partition(".")
    fraction = fraction.rstrip("0")
    if len(fraction) > decimals:
        raise Declined("invalid-amount", f"{whole} has more than {decimals} decimal places")
    return int(integer + fraction.ljust(decimals, "0"))


def to_whole(units: int, decimals: int) -> str:
    """8200000 at 6 decimals is `"8.2"`."""
    integer, fraction = divmod(abs(units), 10**decimals)
    text = f"{integer}.{fraction:0{decimals}}".rstrip("0").rstrip(".")
    return f"-{text}" if units < 0 else text


def positive(text: str) -> int:
    """Parse base units. Raises `Declined` unless they are above zero and fit in 256 bits."""
    if not 0 < int(text) <= MAX_UINT256:
        raise Declined("invalid-amount", "The amount must be above zero and fit in 256 bits")
    return int(text)


def for_policy(units: int, decimals: int, *, round_up: bool = True) -> int | float:
    """Whole tokens as a JSON number that Cedar can hold as a decimal. Nothing is signed from it.

    Rounding up keeps a cap from being passed by less than 0.0001. A larger amount than Cedar can
    hold becomes its largest. A fraction has at most 15 digits, which a JSON number keeps exactly.
    """
    places = _POLICY_PLACES if units < _POLICY_FRACTIONS_BELOW * 10**decimals else 0
    scaled, rest = divmod(units * 10**places, 10**decimals)
    text = to_whole(scaled + bool(rest and round_up), places)
    return float(text) if "." in text else min(int(text), POLICY_MAX)
