"""CoinGecko's market data."""

from datetime import date
from typing import Any

from signoff_connectors.contract import Json
from signoff_connectors.files import expand_env
from signoff_connectors.onchain import market_tools as tools
from signoff_connectors.onchain.connector import Caller, OnchainConnector, Read
from signoff_connectors.onchain.settings import OnchainSettings
from signoff_connectors.onchain.tool import Declined
from signoff_connectors.rest import RestClient, StatusError

_DEMO_URL = "https://api.coingecko.com/api/v3"
_PRO_URL = "https://pro-api.coingecko.com/api/v3"
_ADVICE = {
    10002: "Check onchain.coingecko.apiKey",
    10005: "Your CoinGecko plan does not include this",
    10010: "This is a Pro key: set onchain.coingecko.pro to true",
    10011: "This is a Demo key: set onchain.coingecko.pro to false",
}
_BULK = ("localization", "tickers", "community_data", "developer_data", "sparkline")


class CoinGecko:
    """A client of CoinGecko's Demo or Pro API."""

    def __init__(self, settings: OnchainSettings) -> None:
        self._pro = settings.coingecko.pro
        key = expand_env(settings.coingecko.api_key, "onchain.coingecko.apiKey").strip()
        self.url = settings.coingecko.base_url or (_PRO_URL if self._pro else _DEMO_URL)
        headers = {f"x-cg-{'pro' if self._pro else 'demo'}-api-key": key}
        self._api = RestClient("CoinGecko", self.url, headers=headers, secrets=[key])

    async def search(self, args: tools.SearchCoins, _: Caller) -> Any:
        """Find coins by id, name or symbol."""
        coins = (await self._get("/search", {"query": args.query}))["coins"]
        if not args.exact_match:
            return coins
        wanted = args.query.casefold()
        keys = ("id", "name", "symbol")
        return [coin for coin in coins if wanted in (coin[key].casefold() for key in keys)]

    async def trending_coins(self, args: tools.TrendingCoins, _: Caller) -> Any:
        """List the coins most searched for."""
        return [coin["item"] for coin in (await self._get("/search/trending"))["coins"]]

    async def trending_categories(self, args: tools.TrendingCategories, _: Caller) -> Any:
        """List the categories most searched for."""
        return (await self._get("/search/trending"))["categories"]

    async def coin_prices(self, args: tools.CoinPrices, _: Caller) -> Any:
        """Get prices by coin id. Raises `Declined` if there are none."""
        return await self._prices("/simple/price", {"ids": ",".join(args.coin_ids)}, args)

    async def token_prices(self, args: tools.TokenPrices, _: Caller) -> Any:
        """Get prices by contract address. Raises `Declined` if there are none."""
        query = {"contract_addresses": ",".join(args.contract_addresses)}
        return await self._prices(f"/simple/token_price/{args.id}", query, args)

    async def coin(self, args: tools.CoinData, _: Caller) -> Any:
        """Get a coin's description and market data, without the bulky sections."""
        return await self._get(f"/coins/{args.id}", dict.fromkeys(_BULK, False))

    async def history(self, args: tools.HistoricalData, _: Caller) -> Any:
        """Get a coin's market data on a past day."""
        day = _day(args.date)
        query = {"date": day.isoformat() if self._pro else f"{day:%d-%m-%Y}", "localization": False}
        return await self._get(f"/coins/{args.id}/history", query)

    async def candles(self, args: tools.Ohlc, _: Caller) -> Any:
        """Get a coin's open, high, low and close prices."""
        query = {"vs_currency": args.vs_currency, "days": args.days}
        return await self._get(f"/coins/{args.id}/ohlc", query)

    async def categories(self, args: tools.CoinCategories, _: Caller) -> Any:
        """List the categories of coin, up to the limit."""
        return (await self._get("/coins/categories"))[: args.limit]

    async def _prices(self, path: str, query: Json, args: tools.PriceQuery) -> Any:
        options = args.model_dump(by_alias=False, include=set(tools.PriceQuery.model_fields))
        currency = options.pop("vs_currency")
        prices = await self._get(path, query | options | {"vs_currencies": currency})
        if not any(prices.values()):
            raise Declined(
                "not-found", f"CoinGecko has no {currency} price for these. Check the ids"
            )
        return prices

    async def _get(self, path: str, query: Json | None = None) -> Any:
        try:
            return await self._api.get(path, query)
        except StatusError as error:
            match error.body:
                case {"status": {"error_code": int(code)}} | {"error_code": int(code)} if (
                    code in _ADVICE
                ):
                    raise Declined(
                        "refused", f"{str(error).rstrip('.')}. {_ADVICE[code]}"
                    ) from None
            raise


def _day(text: str) -> date:
    parts = text.split("-")
    try:
        return date.fromisoformat("-".join(parts if len(parts[0]) == 4 else reversed(parts)))
    except ValueError:
        raise Declined("invalid-arguments", f"{text!r} is not a date such as 2026-01-31") from None


def connect(settings: OnchainSettings, signer: Any) -> OnchainConnector:
    """Build the `goat:coingecko` connector."""
    api = CoinGecko(settings)
    actions = [
        Read(tools.SearchCoins, api.search),
        Read(tools.TrendingCoins, api.trending_coins),
        Read(tools.TrendingCategories, api.trending_categories),
        Read(tools.CoinPrices, api.coin_prices),
        Read(tools.TokenPrices, api.token_prices),
        Read(tools.CoinData, api.coin),
        Read(tools.HistoricalData, api.history),
        Read(tools.Ohlc, api.candles),
        Read(tools.CoinCategories, api.categories),
    ]
    return OnchainConnector("coingecko", settings, actions, target=api.url)
