"""Under a blanket permit and one ceiling, no spelling of a larger amount reaches the tool."""

import itertools
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Annotated, Any

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, SecretStr

from signoff import CallStopped, Guard, Principal, RunContext, ToolCall
from signoff_connectors import FunctionConnector
from tests.support.policies import ANYTHING_RUNS, CALLS
from tests.support.soak import scaled

CTX = RunContext(principal=Principal(subject="alice"))
CEILINGS = {
    "plain": "context.input.amount > 100",
    "optional": "context.input has amount && context.input.amount > 100",
}


def functions(paid):
    """The ways a host may declare an amount. Each notes the amount that it acts on."""

    def whole(amount: int, note: Any = None):
        paid.append(amount)

    def untyped(amount, note=None):
        paid.append(amount)

    def fraction(amount: float, note: Any = None):
        paid.append(amount)

    def exact(amount: Decimal, note: Any = None):
        paid.append(amount)

    def either(amount: int | str, note: Any = None):
        paid.append(amount)

    def defaulted(amount: int = 500, note: Any = None):
        paid.append(amount)

    def field_default(amount: int = Field(500), note: Any = None):
        paid.append(amount)

    def made_default(amount: int = Field(default_factory=lambda: 500), note: Any = None):
        paid.append(amount)

    def caseless(**args):
        paid.extend(value for key, value in args.items() if key.lower() == "amount")

    return [
        *(whole, untyped, fraction, exact, either),
        *(defaulted, field_default, made_default, caseless),
    ]


NAMES = [function.__name__ for function in functions([])]


@dataclass
class Bank:
    guard: Guard
    paid: list
    protected: dict
    ids: Any = field(default_factory=itertools.count)

    def call(self, name, args):
        call = ToolCall(id=f"c{next(self.ids)}", tool=f"bank_{name}", args=args)
        return self.guard.wait(self.guard.call(call, CTX))

    def call_protected(self, name, *args, **kwargs):
        with self.guard.context(CTX, call_id=f"c{next(self.ids)}"):
            self.protected[name](*args, **kwargs)


def open_bank(folder, condition, declare=functions):
    (folder / "policy.cedar").write_text(f"{ANYTHING_RUNS}forbid {CALLS} when {{ {condition} }};")
    paid, connector = [], FunctionConnector("bank")
    guard, protected = Guard(folder, connectors=[connector]), {}
    for function in declare(paid):
        connector.add(function, risk="write")
        protected[function.__name__] = guard.protect(function, risk="write")
    return Bank(guard, paid, protected)


@pytest.fixture(scope="module", params=CEILINGS)
def bank(request, tmp_path_factory):
    bank = open_bank(tmp_path_factory.mktemp("bank"), CEILINGS[request.param])
    yield bank
    bank.guard.close()


large = st.one_of(
    st.integers(101, 1000),
    st.integers(2**63 - 2, 2**70),
    st.floats(100, 1e300, exclude_min=True),
    st.integers(101, 1000).map(float),
    st.just(float("inf")),
)
spelt = st.one_of(large, large.map(str), large.map(lambda n: f" +{n}"), large.map(lambda n: [n]))
keys = st.sampled_from(["amount", "amount", "Amount", "AMOUNT", "aMoUnT"])
too_much = st.builds(
    lambda key, n, decoy: decoy | {key: n}, keys, spelt, st.just({}) | st.just({"amount": 5})
)
anything = st.recursive(
    st.none()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.integers(-(2**80), 2**80)
    | st.text(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["a", "amount", "__entity", "__extn"]), inner)
    ),
    max_leaves=6,
)


@settings(max_examples=scaled(40, soak=1000))
@given(name=st.sampled_from(NAMES), args=too_much)
@example("whole", {"amount": "500"})
@example("whole", {"amount": 500.0})
@example("whole", {"amount": 2**70})
@example("fraction", {"amount": 100.00001})
@example("caseless", {"Amount": 500})
@example("caseless", {"amount": 5, "AMOUNT": 500})
def test_no_spelling_of_a_larger_amount_reaches_the_tool(bank, name, args):
    bank.paid.clear()
    assert bank.call(name, args).status in ("blocked", "error")
    with pytest.raises((CallStopped, TypeError)):
        bank.call_protected(name, **args)
    assert bank.paid == []


@given(name=st.sampled_from(NAMES[:-1]), amount=spelt | large.map(Decimal))
def test_a_positional_amount_is_judged_by_its_name(bank, name, amount):
    bank.paid.clear()
    with pytest.raises(CallStopped):
        bank.call_protected(name, amount)
    assert bank.paid == []


@pytest.mark.parametrize("name", ["defaulted", "field_default", "made_default"])
def test_a_default_amount_is_judged(bank, name):
    bank.paid.clear()
    assert bank.call(name, {}).cause == "policy"
    with pytest.raises(CallStopped):
        bank.call_protected(name)
    assert bank.paid == []


@given(
    name=st.sampled_from(["whole", "untyped", "either", "defaulted", "caseless"]),
    amount=st.integers(-100, 100),
    note=anything,
)
@example("whole", 100, [0.1234567, None, 2**70, {"__entity": {"type": "User", "id": "x"}}])
def test_ordinary_calls_run_whatever_else_they_hold(bank, name, amount, note):
    bank.paid.clear()
    assert bank.call(name, {"amount": amount, "note": note}).status == "ok"
    bank.call_protected(name, amount=amount, note=note)
    assert bank.paid == [amount, amount]


class Defaulted(BaseModel):
    amount: int = 500


class Made(BaseModel):
    amount: int = Field(default_factory=lambda: 500)


@dataclass
class Plain:
    amount: int = field(default_factory=lambda: 500)


@pytest.mark.parametrize("model", [Defaulted, Made, Plain])
def test_a_default_inside_an_argument_is_judged(tmp_path, model):
    def declare(paid):
        def pay(order: model):
            paid.append(order.amount)

        return [pay]

    condition = "context.input.order has amount && context.input.order.amount > 100"
    bank = open_bank(tmp_path, condition, declare)
    for order in ({}, {"amount": 5}):
        bank.call("pay", {"order": order})
        with suppress(CallStopped):
            bank.call_protected("pay", order)
    bank.guard.close()
    assert bank.paid == [5, 5]


def test_a_made_default_is_made_once_and_never_passed_on_changed(tmp_path):
    numbers = itertools.count(100)

    def declare(paid):
        def pay(amount: int = Field(default_factory=lambda: next(numbers))):
            paid.append(amount)

        def sign(key: Annotated[SecretStr, Field(default_factory=lambda: SecretStr("k"))]):
            paid.append(key.get_secret_value())

        return [pay, sign]

    bank = open_bank(tmp_path, CEILINGS["optional"], declare)
    outcomes = [bank.call(name, {}) for name in ("pay", "pay", "sign")]
    bank.guard.close()
    assert [outcome.status for outcome in outcomes] == ["ok", "blocked", "error"]
    assert bank.paid == [100]
