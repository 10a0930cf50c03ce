"""CoinGecko and OpenSea, against stand-ins built from their published schemas."""

import re

import pytest

from signoff_connectors.onchain import onchain_connector
from tests.onchain.agent import Agent
from tests.support.standin import Reply, StandIn

API_KEY = "market-data-api-key"
ERROR_PAGE = b"<html><head><title>Just a moment</title></head><body>...</body></html>"
COINS = [
    {"id": "ethereum", "name": "Ethereum", "symbol": "ETH"},
    {"id": "ethereum-classic", "name": "Ethereum Classic", "symbol": "ETC"},
]
GECKO = "coingecko_coingecko_"


class CoinGeckoApi(StandIn):
    def __init__(self):
        super().__init__()
        self.plan = "demo"
        for path, handler in {
            "/search": lambda _: {"coins": COINS, "exchanges": []},
            "/search/trending": lambda _: {
                "coins": [{"item": COINS[0]}],
                "categories": [{"id": 1}],
            },
            "/simple/price": lambda request: self._prices(request, "ids"),
            "/simple/token_price/base": lambda request: self._prices(request, "contract_addresses"),
            "/coins/categories": lambda _: [{"id": number} for number in range(80)],
            "/coins/ethereum": lambda request: COINS[0] | {"tickers": request.query["tickers"]},
            "/coins/ethereum/ohlc": lambda request: [[1, 2, 3, 1, 2]] * int(request.query["days"]),
            "/coins/ethereum/history": self._history,
        }.items():
            self.route("GET", path)(handler)

    def answer(self, request):
        if request.headers[f"x-cg-{self.plan}-api-key"] != API_KEY:
            status = {"error_code": 10010, "error_message": "Please change your root URL."}
            return Reply(400, {"status": status})
        return super().answer(request)

    def _prices(self, request, key):
        price = {request.query["vs_currencies"]: 3000.5}
        if request.query["include_24hr_change"] == "true":
            price["change"] = -1.5
        return {name: price for name in request.query[key].split(",") if name != "nocoin"}

    def _history(self, request):
        form = r"\d\d-\d\d-\d{4}" if self.plan == "demo" else r"\d{4}-\d\d-\d\d"
        if not re.fullmatch(form, request.query["date"]):
            return Reply(422, {"error": "invalid date"})
        return {"date": request.query["date"]}


class OpenSeaApi(StandIn):
    def __init__(self):
        super().__init__()
        stats = {"total": {"floor_price": 1.5, "num_owners": 9}, "intervals": []}
        self.route("GET", "/collections/apes/stats")(lambda _: stats)
        self.route("GET", "/events/collection/apes")(self._sales)
        self.route("GET", "/listings/collection/apes/best")(self._listings)

    def answer(self, request):
        if request.headers["x-api-key"] != API_KEY:
            return Reply(401, {"errors": [f"Invalid API key {request.headers['x-api-key']}"]})
        return super().answer(request)

    def _page(self, request, key, items):
        start = int(request.query.get("next", 0))
        end = start + int(request.query["limit"])
        return {key: items[start:end]} | ({"next": str(end)} if end < len(items) else {})

    def _sales(self, request):
        assert request.query["event_type"] == "sale"
        payment = {"quantity": "1234567890123456789012", "decimals": 18, "symbol": "ETH"}
        sale = {"seller": "0xa", "buyer": "0xb", "payment": payment}
        sales = [sale | {"nft": {"identifier": str(n), "name": None}} for n in range(5)]
        return self._page(request, "asset_events", sales)

    def _listings(self, request):
        price = {"current": {"currency": "USDC", "decimals": 6, "value": "8200000"}}
        listings = [{"order_hash": f"0x{number}", "price": price} for number in range(5)]
        return self._page(request, "listings", listings)


@pytest.fixture
def gecko():
    with CoinGeckoApi() as api:
        yield api


@pytest.fixture
def sea():
    with OpenSeaApi() as api:
        yield api


@pytest.fixture
def reader(local_shop):
    def reader(plugin, api, **settings):
        settings = {plugin: {"baseUrl": api.url, "apiKey": API_KEY} | settings}
        return Agent(local_shop.open(onchain_connector(plugin, settings)))

    return reader


async def test_every_coingecko_tool_reads_without_asking(reader, gecko):
    agent, price = reader("coingecko", gecko), {"eur": 3000.5}
    cases = [
        ("search_coins", {"query": "eth"}, COINS),
        ("search_coins", {"query": "eth", "exactMatch": True}, COINS[:1]),
        ("get_trending_coins", {}, COINS[:1]),
        ("get_trending_coin_categories", {}, [{"id": 1}]),
        ("get_coin_prices", {"coinIds": ["a", "b"], "vsCurrency": "eur"}, {"a": price, "b": price}),
        (
            "get_coin_price_by_contract_address",
            {"id": "base", "contractAddresses": ["0x1"], "include24hrChange": True},
            {"0x1": {"usd": 3000.5, "change": -1.5}},
        ),
        ("get_coin_data", {"id": "ethereum"}, COINS[0] | {"tickers": "false"}),
        ("get_historical_data", {"id": "ethereum", "date": "2026-01-31"}, {"date": "31-01-2026"}),
        ("get_ohlc_data", {"id": "ethereum", "days": 7}, [[1, 2, 3, 1, 2]] * 7),
        ("get_coin_categories", {"limit": 2}, [{"id": 0}, {"id": 1}]),
    ]
    for tool, args, expected in cases:
        assert await agent.read(GECKO + tool, **args) == expected
    assert {f"goat_{GECKO}{tool}" for tool, _, _ in cases} == (await agent.tools()).keys()


async def test_a_pro_key_has_its_own_header_and_dates(reader, gecko):
    gecko.plan = "pro"
    tool, args = GECKO + "get_historical_data", {"id": "ethereum", "date": "31-01-2026"}

    assert (
        "set onchain.coingecko.pro to true"
        in (await reader("coingecko", gecko).error(tool, **args)).message
    )
    assert await reader("coingecko", gecko, pro=True).read(tool, **args) == {"date": "2026-01-31"}


async def test_bad_arguments_never_become_part_of_a_path(reader, gecko):
    agent = reader("coingecko", gecko)
    for coin in "..", "../search", "a?b=c", "a\n":
        assert (await agent.error(GECKO + "get_coin_data", id=coin)).code == "invalid-arguments"
    error = await agent.error(GECKO + "get_historical_data", id="ethereum", date="01/31/2026")
    assert "not a date" in error.message
    assert gecko.requests == []
    assert (await agent.error(GECKO + "get_coin_prices", coinIds=["nocoin"])).code == "not-found"


@pytest.mark.parametrize(
    ("plugin", "tool", "args"),
    [
        ("coingecko", GECKO + "get_trending_coins", {}),
        ("opensea", "opensea_get_nft_sales", {"collectionSlug": "apes"}),
    ],
)
async def test_rate_limits_error_pages_and_odd_replies_become_plain_errors(
    reader, gecko, sea, plugin, tool, args
):
    api = gecko if plugin == "coingecko" else sea
    agent = reader(plugin, api)
    api.interrupt("/", *(Reply(status, {}, {"retry-after": "0"}) for status in (429, 599)))
    assert await agent.read(tool, **args)

    api.interrupt("/", Reply(429, {}, {"retry-after": "60"}), Reply(403, ERROR_PAGE), {"new": 1})
    limited, page, odd = [await agent.error(tool, **args) for _ in range(3)]

    assert (limited.code, "try again in 60 s" in limited.message) == ("rate-limited", True)
    assert page.message.endswith('403: a web page titled "Just a moment"')
    assert odd.code == "unexpected-reply"


@pytest.mark.parametrize(
    ("kind", "key", "price"),
    [("sales", "tokenId", "1234.567890123456789012"), ("listings", "orderHash", "8.2")],
)
async def test_opensea_pages_to_the_end_with_exact_prices(reader, sea, kind, key, price):
    agent, found, cursor = reader("opensea", sea), [], None
    for _ in range(3):
        args = {"collectionSlug": "apes", "limit": 2, "cursor": cursor}
        page = await agent.read(f"opensea_get_nft_{kind}", **args)
        found, cursor = found + page[kind], page["next"]

    assert (len({item[key] for item in found}), cursor) == (5, None)
    assert {item["price"] for item in found} == {price}


async def test_opensea_gives_statistics_and_never_shows_a_wrong_key(reader, sea):
    tool, args = "opensea_get_nft_collection_statistics", {"collectionSlug": "apes"}
    assert (await reader("opensea", sea).read(tool, **args))["total"]["floor_price"] == 1.5

    error = await reader("opensea", sea, apiKey="a-mistyped-key").error(tool, **args)
    assert error.message == "OpenSea answered 401: Invalid API key [redacted]"
