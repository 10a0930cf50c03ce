"""Chainlink price feeds. A feed never fails by itself: it goes on giving its last answer."""

from datetime import UTC, datetime
from typing import Any

from signoff_connectors.contract import Json
from signoff_connectors.durations import format_duration
from signoff_connectors.onchain.abi import Function, checksummed
from signoff_connectors.onchain.actions import ChainRead
from signoff_connectors.onchain.amounts import to_whole
from signoff_connectors.onchain.chain import DECIMALS, Chain
from signoff_connectors.onchain.chain_tools import FeedPrice, ListFeeds
from signoff_connectors.onchain.connector import Caller, OnchainConnector, Read
from signoff_connectors.onchain.settings import OnchainSettings
from signoff_connectors.onchain.tool import Declined

_LATEST_ROUND = Function("latestRoundData", "()", "(uint80,int256,uint256,uint256,uint80)")
_DESCRIPTION = Function("description", "()", "(string)")
_SEQUENCER_GRACE_SECONDS = 3600


def _folded(pair: str) -> str:
    return pair.replace(" ", "").casefold()


class Feeds:
    """The configured price feeds of one chain."""

    def __init__(self, chain: Chain) -> None:
        self._chain = chain
        self._feeds = chain.addresses.feeds
        self._addresses = {
            pair: chain.configured(feed.address, f"feeds.{pair}")
            for pair, feed in self._feeds.items()
        }
        sequencer = chain.addresses.sequencer_feed
        self._sequencer = sequencer and chain.configured(sequencer, "sequencerFeed")

    async def list_all(self, args: ListFeeds, _: Caller) -> list[Json]:
        """List the configured feeds."""
        return [{"pair": pair} | feed.to_json() for pair, feed in self._feeds.items()]

    async def price(self, args: FeedPrice, _: Caller) -> Json:
        """Read a feed's latest price. Raises `Declined` if it is stale or not positive."""
        pair = next((pair for pair in self._feeds if _folded(pair) == _folded(args.pair)), None)
        if pair is None:
            known = ", ".join(self._feeds)
            raise Declined("unknown-feed", f"There is no feed {args.pair!r}. There are: {known}")
        node, address = self._chain.node, self._addresses[pair]
        now = (await node.head()).now
        await self._require_sequencer(now)
        round_id, answer, _started, updated, _answered = await node.read(address, _LATEST_ROUND)
        if answer <= 0:
            raise Declined("invalid-price", f"The {pair} feed answers {answer}, which is no price")
        max_age = self._feeds[pair].max_age
        if now - updated > max_age.total_seconds():
            age = f"{now - updated} s old, and may be {format_duration(max_age)} at most"
            raise Declined("stale-price", f"The answer of the {pair} feed is {age}")
        return {
            "pair": pair,
            "price": to_whole(answer, *await node.read(address, DECIMALS)),
            "updatedAt": datetime.fromtimestamp(updated, UTC).isoformat(),
            "roundId": str(round_id),
            "feed": checksummed(address),
            "description": (await node.read(address, _DESCRIPTION))[0],
        }

    async def _require_sequencer(self, now: int) -> None:
        """While a rollup's sequencer is down, and just after, its feeds lag the market."""
        if not self._sequencer:
            return
        _, down, since, *_ = await self._chain.node.read(self._sequencer, _LATEST_ROUND)
        if down or not since or now - since < _SEQUENCER_GRACE_SECONDS:
            cause = "is down" if down else "has been up for less than an hour"
            raise Declined("stale-price", f"The sequencer of {self._chain.name} {cause}")


def connect(settings: OnchainSettings, signer: Any) -> OnchainConnector:
    """Build the `goat:chainlink` connector."""
    chain = Chain(settings)
    feeds = Feeds(chain)
    actions = [ChainRead(FeedPrice, chain, feeds.price), Read(ListFeeds, feeds.list_all)]
    return OnchainConnector("chainlink", settings, actions, target=chain.target())
