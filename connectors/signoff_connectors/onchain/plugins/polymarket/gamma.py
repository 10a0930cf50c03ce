"""Polymarket's catalogue of events and markets."""

import json
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from signoff_connectors.contract import Json
from signoff_connectors.onchain import market_tools as tools
from signoff_connectors.onchain.connector import Caller
from signoff_connectors.onchain.tool import Declined
from signoff_connectors.rest import RestClient

_EVENT_KEYS = ("id", "slug", "title", "startDate", "endDate", "liquidity", "volume", "closed")
_MARKET_KEYS = ("id", "slug", "question", "conditionId", "endDate", "volume", "acceptingOrders")
_DETAIL_KEYS = ("description", "liquidity", "closed", "orderPriceMinTickSize", "orderMinSize")
_OWN_ARGUMENTS = {"cursor", "show_only_markets_accepting_orders"}


@dataclass(frozen=True)
class Outcome:
    """One answer to a market's question."""

    question: str
    name: str
    is_position: bool
    """Markets of protocol v2 trade positions, on an exchange of their own."""


class Gamma:
    """A client of Gamma, Polymarket's API for events and markets."""

    def __init__(self, url: str) -> None:
        self._api = RestClient("Polymarket", url)

    async def events(self, args: tools.Events, _: Caller) -> Json:
        """Get a page of events, each with its markets."""
        query = args.model_dump(by_alias=False, exclude=_OWN_ARGUMENTS)
        page = await self._api.get("/events/keyset", query | {"after_cursor": args.cursor})
        events = []
        for event in page["events"]:
            markets = event.get("markets") or []
            if args.show_only_markets_accepting_orders:
                markets = [market for market in markets if market.get("acceptingOrders")]
            events.append(_pick(event, _EVENT_KEYS) | {"markets": list(map(_market, markets))})
        return {"events": events, "next": page.get("next_cursor") or None}

    async def market(self, args: tools.MarketInfo, _: Caller) -> Json:
        """Get one market, with its rules."""
        market = await self._api.get(f"/markets/{args.id}")
        return _market(market) | _pick(market, _DETAIL_KEYS)

    async def outcome(self, token_id: str) -> Outcome:
        """Find the outcome that a token is a bet on. Raises `Declined` if no market has it."""
        for key in ("clob_token_ids", "position_ids"):
            for market in (await self._api.get("/markets/keyset", {key: token_id}))["markets"]:
                for outcome in _market(market)["outcomes"]:
                    if outcome["tokenId"] == token_id:
                        return Outcome(market["question"], outcome["name"], _has_positions(market))
        raise Declined("not-found", f"No open Polymarket market has the token {token_id}")


def _pick(source: Json, keys: tuple[str, ...]) -> Json:
    return {key: source[key] for key in keys if key in source}


def _has_positions(market: Json) -> bool:
    return market.get("version") == "v2"


def _market(market: Json) -> Json:
    ids = "positionIds" if _has_positions(market) else "clobTokenIds"
    columns = (_list(market.get(key)) for key in ("outcomes", "outcomePrices", ids))
    keys = ("name", "price", "tokenId")
    outcomes = [dict(zip(keys, row, strict=True)) for row in zip_longest(*columns)]
    return _pick(market, _MARKET_KEYS) | {"outcomes": outcomes}


def _list(value: Any) -> Any:
    """Gamma sends some lists as JSON inside a string."""
    return (json.loads(value) if value and isinstance(value, str) else value) or []
