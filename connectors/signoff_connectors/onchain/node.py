"""A chain's node, over JSON-RPC.

web3's own client is left out on purpose. It resolves names in address arguments by itself, follows
URLs that contracts hand it, repeats sends, and puts the node's address into errors.
"""

import asyncio
import logging
import re
import time
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from signoff_connectors.contract import Json
from signoff_connectors.errors import ConfigError
from signoff_connectors.files import expand_env
from signoff_connectors.onchain.abi import Function, revert_reason
from signoff_connectors.onchain.settings import url_secrets
from signoff_connectors.onchain.tool import Declined
from signoff_connectors.rest import READ_PAUSES, RestClient, RestError, StatusError

_RATE_LIMITED = (429, -32005)
_NO_SUCH_METHOD = (-32601, -32004)
_NOT_OFFERED = re.compile(
    r"not (found|exist|available|supported|allowed|whitelisted|implemented|enabled)"
    r"|unsupported|unknown|disabled"
)
# Gateways wrap these in words that name the method.
_PASSING = re.compile(r"(header|block|state) not |unknown (block|error)|temporar|try again")
# Old contracts fail in these ways where newer ones revert.
_CONTRACT_FAILED = re.compile(r"revert|invalid ?(fe)?(opcode|jump)|out ?of ?gas|stack ?underflow")

# httpx2 logs the URL of every request, and a node's URL usually holds its key.
_asking: ContextVar[bool] = ContextVar("signoff_asking_node", default=False)
logging.getLogger("httpx2").addFilter(lambda _: not _asking.get())


class NodeError(RestError):
    """The node turned a request down. It may pass, and says nothing about any contract."""

    code = "node-refused"

    def __init__(self, message: str) -> None:
        super().__init__(f"The node refused: {message}")


class Unsupported(NodeError):
    """The node does not offer the method at all."""


class Reverted(Declined):
    """A contract reverted the call."""

    def __init__(self, reason: str | None) -> None:
        super().__init__(
            "reverted", f"The contract refuses this call: {reason or 'no reason given'}"
        )


@dataclass(frozen=True)
class Block:
    """The fields of a block's header that fees and deadlines need."""

    number: int
    timestamp: int
    base_fee: int | None

    @property
    def now(self) -> int:
        """The later of the block's time and the clock's.

        An idle chain's last block is old, and a development chain may run ahead.
        """
        return max(self.timestamp, int(time.time()))


class Node:
    """A JSON-RPC client whose errors never show the node's URL."""

    def __init__(self, url: str, setting: str, chain_id: int) -> None:
        url = expand_env(url, setting).strip()
        if not url.startswith(("https://", "http://")):
            raise ConfigError(f"{setting} must start with https:// or http://")
        self.chain_id = chain_id
        self._setting = setting
        self._client = RestClient("The node", url, secrets=url_secrets(url), timeout=15)

    async def ask(self, method: str, *params: Any) -> Any:
        """Read, trying up to three times."""
        for pause in READ_PAUSES:
            try:
                return await self.ask_once(method, *params)
            except Unsupported:
                raise
            except RestError:
                await asyncio.sleep(pause)
        return await self.ask_once(method, *params)

    async def ask_once(self, method: str, *params: Any) -> Any:
        """Send one request. Raises `NodeError`, `Reverted` or `RestError`."""
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        asking = _asking.set(True)
        try:
            reply = await self._client.send("POST", "", request)
        except StatusError as failure:
            # Providers turn down a method that they do not offer with any of these.
            match failure.status, failure.body:
                case (400 | 403 | 405, {"error": dict()}):
                    reply = failure.body
                case _:
                    raise
        finally:
            _asking.reset(asking)
        if isinstance(reply, dict) and isinstance(reply.get("error"), dict):
            raise self._failure(method, reply["error"])
        if not isinstance(reply, dict) or "result" not in reply:
            raise RestError(f"The node did not answer in JSON-RPC. Check {self._setting}")
        return reply["result"]

    def _failure(self, method: str, error: Json) -> Exception:
        message = self._client.mask(str(error.get("message")))
        if error.get("code") in _RATE_LIMITED:
            return RestError(f"The node is limiting requests: {message[:300]}")
        words = message.lower()
        if error.get("code") == 3 or _CONTRACT_FAILED.search(words):
            return Reverted(revert_reason(error.get("data")))
        is_about_method = "method" in words or method.lower() in words
        is_lacking = is_about_method and _NOT_OFFERED.search(words) and not _PASSING.search(words)
        if error.get("code") in _NO_SUCH_METHOD or is_lacking:
            return Unsupported(message[:300])
        return NodeError(message[:300])

    async def number(self, method: str, *params: Any) -> int:
        """Read a result that is a hexadecimal quantity."""
        return int(await self.ask(method, *params), 16)

    async def verify(self) -> None:
        """Raise `Declined` if the node is on another chain, as its URL may be at any time."""
        actual = await self.number("eth_chainId")
        if actual != self.chain_id:
            found = f"The node at {self._setting} is on chain {actual}"
            raise Declined("wrong-chain", f"{found}, but chain {self.chain_id} is expected")

    async def head(self) -> Block:
        """Return the latest block."""
        block = await self.ask("eth_getBlockByNumber", "latest", False)
        base_fee = block.get("baseFeePerGas")
        return Block(
            int(block["number"], 16),
            int(block["timestamp"], 16),
            None if base_fee is None else int(base_fee, 16),
        )

    async def sent_count(self, sender: str, block: str = "latest") -> int:
        """Return how many transactions `sender` has sent as of `block`: its next nonce."""
        return await self.number("eth_getTransactionCount", sender, block)

    async def read(
        self, contract: str, function: Function, *values: Any, sender: str | None = None
    ) -> tuple[Any, ...]:
        """Call a contract's function without a transaction, and decode its results."""
        call = {"to": contract, "data": function.encode(*values)}
        call |= {"from": sender} if sender else {}
        # A node that lags answers nothing, as an address without a contract does.
        for pause in *READ_PAUSES, 0:
            result = await self.ask("eth_call", call, "latest") or "0x"
            if result != "0x" or function.outputs == "()":
                break
            await asyncio.sleep(pause)
        return function.results(result, contract)
