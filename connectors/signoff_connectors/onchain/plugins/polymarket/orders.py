"""Placing and cancelling orders. A signed order can be filled, so signing one is spending."""

import json
import secrets
import time
from typing import Any

from signoff_connectors.connector import State
from signoff_connectors.contract import Json, Model, Prepared, PreparedCall, ToolCall, ToolOutcome
from signoff_connectors.onchain import market_tools as tools
from signoff_connectors.onchain.abi import checksummed
from signoff_connectors.onchain.amounts import for_policy, to_units, to_whole
from signoff_connectors.onchain.chain import configured_address
from signoff_connectors.onchain.connector import Action, Caller, Read, failure, parsing_reply
from signoff_connectors.onchain.facts import Facts, facts_schema
from signoff_connectors.onchain.networks import chain_name
from signoff_connectors.onchain.plugins.polymarket.clob import Clob
from signoff_connectors.onchain.plugins.polymarket.gamma import Gamma
from signoff_connectors.onchain.plugins.polymarket.signatures import (
    CHAIN_ID,
    exchange_domain,
    sign_order,
)
from signoff_connectors.onchain.preview import format_time
from signoff_connectors.onchain.settings import Polymarket
from signoff_connectors.onchain.tool import Declined, Tool
from signoff_connectors.rest import NotSent, RestError, StatusError

_COLLATERAL = "0xc011a7e12a19f7b1f670d46f03b03f3342e82dfb"
_DECIMALS = 6
_SHORTEST_LIFE_SECONDS = 180
_NAMESPACE = "onchain:polymarket"


class OrderPlan(Model):
    """The terms of an order, as approved."""

    maker: str
    domain: Json
    terms: Json
    type: str
    funder: str | None = None
    signature_type: int = 0


class CreateOrder(Action):
    """The action that places a limit order."""

    def __init__(self, gamma: Gamma, clob: Clob, settings: Polymarket) -> None:
        super().__init__(tools.CreateOrder)
        self._signature_type = settings.signature_type
        funder = settings.funder
        self._funder = funder and configured_address(funder, "onchain.polymarket.funder")
        self._gamma = gamma
        self._clob = clob

    async def prepare(self, call: ToolCall, caller: Caller) -> Prepared:
        """Check the order against the market, and return its plan, facts and preview."""
        args: tools.CreateOrder = self.parse(call.args)
        maker, query = await caller.address(), {"token_id": args.token_id}
        with parsing_reply():
            outcome = await self._gamma.outcome(args.token_id)
            tick = (await self._clob.public.get("/tick-size", query))["minimum_tick_size"]
            neg_risk = (await self._clob.public.get("/neg-risk", query))["neg_risk"]
            shares, money = _amounts(args, to_units(str(tick), _DECIMALS))
        buying, expires = args.side == "BUY", _expiry(args)
        given, taken = (money, shares) if buying else (shares, money)
        domain = exchange_domain(is_position=outcome.is_position, neg_risk=neg_risk)
        terms = {"tokenId": args.token_id, "side": args.side, "expiration": str(expires)}
        terms |= {"makerAmount": str(given), "takerAmount": str(taken)}
        facts = Facts(
            action="order",
            chain=CHAIN_ID,
            sender=maker,
            contract=domain["verifyingContract"],
            token=_COLLATERAL if buying else args.token_id,
            symbol="pUSD" if buying else "",
            recipient=self._funder or maker,
            amount=for_policy(given, _DECIMALS),
            token_out=args.token_id if buying else _COLLATERAL,
            minimum_out=for_policy(taken, _DECIMALS, round_up=False),
        )
        size, total = to_whole(shares, _DECIMALS), to_whole(money, _DECIMALS)
        life = {"FOK": "fills whole at once or not at all", "GTC": "stays open until cancelled"}
        lines = [
            f"{args.side.title()} {size} shares of {_quoted(outcome.name)} in "
            f"{_quoted(outcome.question)} at {args.price} each.",
            f"{'Pay at most' if buying else 'Receive at least'} {total} pUSD, before fees.",
            f"The order {life.get(args.type) or f'expires at {format_time(expires)}'}.",
            _signed_by(maker),
        ]
        if self._funder:
            lines.append(f"The money and the shares are those of {checksummed(self._funder)}.")
        plan = OrderPlan(
            maker=maker,
            domain=domain,
            terms=terms,
            type=args.type,
            funder=self._funder,
            signature_type=self._signature_type,
        )
        return Prepared(
            args=args.to_json() | {"size": size},
            facts=facts.to_json(),
            facts_schema=facts_schema(),
            preview="\n".join(lines),
            plan=plan.to_json(),
        )

    async def execute(self, call: PreparedCall, caller: Caller) -> ToolOutcome:
        """Sign the approved order and send it, at most once."""
        plan = OrderPlan.model_validate(call.plan)
        account = await caller.approved_account(plan.maker)
        if 0 < int(plan.terms["expiration"]) <= time.time():
            raise Declined("expired", "The order expired while it waited. Nothing was sent")
        session = await self._clob.session(account)
        now = time.time_ns() // 1_000_000
        salt = secrets.randbelow(2**48)
        terms = plan.terms | {
            "maker": checksummed(plan.funder or plan.maker),
            "signatureType": plan.signature_type,
        }
        order_id, order = sign_order(account, plan.domain, terms, salt=salt, milliseconds=now)
        detail = caller.detail(CHAIN_ID, plan.maker) | {"orderId": order_id}
        if await _note_once(caller, call.key, order_id) != order_id:
            return ToolOutcome.unknown("This call was settled, or sent, by another process")
        body = {"order": order, "owner": session.owner, "orderType": plan.type}
        try:
            reply = await session.send("POST", "/order", body)
        except RestError as error:
            return _undelivered(error, detail)
        match reply:
            case {"success": True, "orderID": str(placed)} if placed:
                output = {"orderId": placed, "status": reply.get("status")}
                return ToolOutcome.success(output, detail=detail)
            case {"errorMsg": str(cause)} if cause:
                message = f"Polymarket refused the order: {session.masked(cause)}"
                return failure(Declined("refused", message), detail)
        return ToolOutcome.unknown("Polymarket's reply has an unknown form", detail=detail)

    async def reconcile(self, call: PreparedCall, caller: Caller) -> ToolOutcome | None:
        """An order that Polymarket does not show may still be on its way, so it stays unknown."""
        maker = OrderPlan.model_validate(call.plan).maker
        detail = caller.detail(CHAIN_ID, maker)
        if not (order_id := await _note_once(caller, call.key, "")):
            message = "The call was interrupted before the order was sent."
            return failure(Declined("not-sent", message), detail)
        session = await self._clob.session(await caller.approved_account(maker))
        match await session.get(f"/data/order/{order_id}"):
            case {"status": status}:
                output = {"orderId": order_id, "status": status}
                return ToolOutcome.success(output, detail=detail | {"orderId": order_id})
        return None


class Cancel(Action):
    """The action that cancels one order, or all of them."""

    def __init__(self, tool: type[Tool], clob: Clob) -> None:
        super().__init__(tool)
        self._clob = clob

    async def prepare(self, call: ToolCall, caller: Caller) -> Prepared:
        """Return the preview and the facts, and fix the wallet."""
        args, maker = self.parse(call.args), await caller.address()
        one = isinstance(args, tools.CancelOrder)
        what = f"the Polymarket order {args.id}" if one else "every open Polymarket order"
        return Prepared(
            args=args.to_json(),
            facts=Facts(action="cancel", chain=CHAIN_ID, sender=maker).to_json(),
            facts_schema=facts_schema(),
            preview=f"Cancel {what}.\n{_signed_by(maker)}",
            plan={"maker": maker},
        )

    async def execute(self, call: PreparedCall, caller: Caller) -> ToolOutcome:
        """Cancel with the approved wallet. It fails if Polymarket refuses every order."""
        args, maker = self.parse(call.args), call.plan["maker"]
        session = await self._clob.session(await caller.approved_account(maker))
        detail = caller.detail(CHAIN_ID, maker)
        try:
            if isinstance(args, tools.CancelOrder):
                reply = await session.send("DELETE", "/order", {"orderID": args.id})
            else:
                reply = await session.send("DELETE", "/cancel-all")
        except RestError as error:
            return _undelivered(error, detail)
        if isinstance(reply, dict) and reply.get("not_canceled") and not reply.get("canceled"):
            causes = session.masked(json.dumps(reply["not_canceled"]))
            return failure(Declined("refused", f"Nothing was cancelled: {causes}"), detail)
        return ToolOutcome.success(reply, detail=detail)


def _amounts(args: tools.CreateOrder, tick: int) -> tuple[int, int]:
    """The shares and what they cost. Nothing is rounded: a price off the tick is refused."""
    whole = 10**_DECIMALS
    price, hundredths = to_units(args.price, _DECIMALS), to_units(args.size, 2)
    if not tick <= price <= whole - tick or price % tick:
        step = to_whole(tick, _DECIMALS)
        raise Declined("invalid-amount", f"The price must be a multiple of {step}, between 0 and 1")
    if not 0 < hundredths < 10**14:
        raise Declined("invalid-amount", "The size must be above zero, and below a trillion")
    return hundredths * whole // 100, hundredths * price // 100


def _expiry(args: tools.CreateOrder) -> int:
    if args.type != "GTD":
        if args.expiration:
            raise Declined("invalid-arguments", "Only a GTD order expires. Give 0, or use GTD")
        return 0
    if args.expiration < _SHORTEST_LIFE_SECONDS:
        message = f"A GTD order needs an expiration of at least {_SHORTEST_LIFE_SECONDS} seconds"
        raise Declined("invalid-arguments", message)
    return int(time.time()) + args.expiration


def _quoted(text: str) -> str:
    """Polymarket's text, which must not pose as another line of the preview."""
    return json.dumps("".join(filter(str.isprintable, text[:300])), ensure_ascii=False)


def _signed_by(maker: str) -> str:
    return f"Signed by {checksummed(maker)} for Polymarket, on {chain_name(CHAIN_ID)}."


async def _note_once(caller: Caller, key: str, order_id: str) -> str:
    """The id of the call's one order. An empty id says that none will be sent."""

    def note(state: State) -> str:
        if state.get(key) is None:
            state.put(key, order_id)
        return str(state.get(key))

    return await caller.store.transact(_NAMESPACE, note)


def _undelivered(error: RestError, detail: Json) -> ToolOutcome:
    if isinstance(error, NotSent) or (isinstance(error, StatusError) and error.refused):
        return failure(error, detail)
    return ToolOutcome.unknown(str(error), detail=detail)


def order_actions(gamma: Gamma, settings: Polymarket) -> list[Action]:
    """Return the actions that need a signer."""
    clob = Clob(settings.clob_url)

    async def open_orders(args: tools.ActiveOrders, caller: Caller) -> Any:
        session = await clob.session(await caller.account())
        return await session.open_orders(args.to_json())

    return [
        Read(tools.ActiveOrders, open_orders),
        CreateOrder(gamma, clob, settings),
        Cancel(tools.CancelOrder, clob),
        Cancel(tools.CancelAllOrders, clob),
    ]
