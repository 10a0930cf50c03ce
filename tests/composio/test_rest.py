import asyncio
from decimal import Decimal

import pytest

from signoff_connectors.errors import NotExecuted
from signoff_connectors.rest import RestClient, RestError, StatusError
from tests.support.standin import DROP, HANG, Reply, StandIn, closed_url

KEY = "sk-very-secret"


@pytest.fixture
def api():
    api = StandIn()
    api.route("GET", "/price")(lambda request: Reply(body=b'{"usd": 0.1000000000000000001}'))
    api.route("POST", "/orders")(lambda request: request.json)
    with api:
        yield api


def client(url, **options):
    return RestClient("Shop", url, headers={"x-key": KEY}, secrets=[KEY], **options)


def test_one_client_serves_successive_event_loops_and_keeps_every_digit(api):
    shop = client(api.url, decimals=True)
    for _ in range(2):
        price = asyncio.run(shop.get("/price", {"coin": "a&b", "page": None}))
        assert price == {"usd": Decimal("0.1000000000000000001")}
    assert api.requests[0].query == {"coin": "a&b"}


async def test_a_read_outlasts_a_rate_limit_and_a_dropped_connection(api):
    api.interrupt("/price", DROP, Reply(429, {"message": "slow"}, {"retry-after": "0"}))
    assert await client(api.url).get("/price") == {"usd": 0.1}
    assert len(api.requests) == 3


async def test_a_long_retry_after_is_reported_instead_of_waited_for(api):
    api.interrupt("/price", Reply(429, {"message": "slow"}, {"retry-after": "600"}))
    with pytest.raises(StatusError, match=r"Shop answered 429: slow \(try again in 600 s\)"):
        await client(api.url).get("/price")
    assert len(api.requests) == 1


@pytest.mark.parametrize("reply", [DROP, HANG, Reply(500), Reply(200, b"<html>")])
async def test_a_write_is_sent_once_and_its_failure_leaves_the_effect_open(api, reply):
    api.interrupt("/orders", reply)
    with pytest.raises(RestError) as failure:
        await client(api.url, timeout=0.5).send("POST", "/orders", {"n": 1})
    assert not isinstance(failure.value, NotExecuted)
    assert not getattr(failure.value, "refused", False)
    assert len(api.requests) == 1


async def test_an_unreachable_service_is_known_to_have_received_nothing():
    with pytest.raises(NotExecuted, match="Shop cannot be reached"):
        await client(closed_url()).send("POST", "/orders", {})


async def test_a_key_with_a_line_break_is_refused_without_being_shown(api):
    shop = RestClient("Shop", api.url, headers={"x-key": f"{KEY}\r"})
    with pytest.raises(NotExecuted, match="x-key holds a line break") as failure:
        await shop.get("/price")
    assert KEY not in str(failure.value)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"<html><title>Access denied</title><p>...", 'a web page titled "Access denied"'),
        ({"error": {"message": f"bad key {KEY}"}}, "bad key [redacted]"),
        ({"status": {"error_code": 1, "error_message": "no plan"}}, "no plan"),
        ({"errors": ["one", "two"]}, "one; two"),
        (b"", "Forbidden"),
    ],
)
async def test_a_refusal_reads_as_one_line_without_the_key(api, body, cause):
    api.interrupt("/price", Reply(403, body))
    with pytest.raises(StatusError) as failure:
        await client(api.url).get("/price")
    assert str(failure.value) == f"Shop answered 403: {cause}"
    assert KEY not in str(failure.value.body)


async def test_a_redirect_does_not_carry_the_key_elsewhere(api):
    with StandIn() as elsewhere:
        api.interrupt("/price", Reply(302, b"", {"location": elsewhere.url}))
        with pytest.raises(StatusError, match="302"):
            await client(api.url).get("/price")
    assert not elsewhere.requests
