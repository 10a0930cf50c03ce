"""The configured chain: its node, its tokens, and the wallets that calls name."""

import re
from dataclasses import dataclass

from signoff_connectors.contract import Json
from signoff_connectors.errors import ConfigError
from signoff_connectors.files import suggestion
from signoff_connectors.onchain import naming
from signoff_connectors.onchain.abi import NATIVE, Function, checksummed, parse_address
from signoff_connectors.onchain.amounts import to_units, to_whole
from signoff_connectors.onchain.networks import chain_addresses, chain_name, coin_symbol
from signoff_connectors.onchain.node import Node
from signoff_connectors.onchain.settings import OnchainSettings
from signoff_connectors.onchain.tool import Declined

_ALLOWANCE = Function("allowance", "(address,address)", "(uint256)")
_BALANCE_OF = Function("balanceOf", "(address)", "(uint256)")
DECIMALS = Function("decimals", "()", "(uint8)")
TOTAL_SUPPLY = Function("totalSupply", "()", "(uint256)")
_SYMBOL = Function("symbol", "()", "(string)")


@dataclass(frozen=True)
class Token:
    """An ERC-20 token, or the chain's own coin."""

    address: str
    decimals: int
    symbol: str = ""
    """From the settings. Empty for a token that they do not list."""
    claimed_symbol: str = ""

    def format(self, units: int) -> str:
        """Format base units for people, as in `1.5 USDC`."""
        return f"{to_whole(units, self.decimals)} {self.label}"

    @property
    def label(self) -> str:
        """The listed symbol, or words that warn that the token is not listed."""
        claim = f' that calls itself "{self.claimed_symbol}"' if self.claimed_symbol else ""
        return self.symbol or f"of an unlisted token{claim} ({checksummed(self.address)})"

    def amount(self, units: int) -> Json:
        """An amount as tools return it."""
        amount = {"baseUnits": str(units), "amount": to_whole(units, self.decimals)}
        return amount | {"token": checksummed(self.address), "symbol": self.symbol or None}


@dataclass(frozen=True)
class Party:
    """An address, with its ENS name or label if it has one."""

    address: str
    name: str | None = None

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.name, checksummed(self.address))))


class Chain:
    """The configured chain, with its node, its listed tokens and its name resolution."""

    def __init__(self, settings: OnchainSettings) -> None:
        self.settings = settings
        self.id = settings.chain_id
        self.name = chain_name(self.id)
        self.addresses = chain_addresses(settings)
        self.node = Node(settings.rpc_url or "", "onchain.rpcUrl", self.id)
        self.coin = Token(NATIVE, 18, coin_symbol(self.id))
        self.max_fee = to_units(settings.max_fee, 18)
        self.listed = {
            symbol: self.configured(address, f"tokens.{symbol}")
            for symbol, address in self.addresses.tokens.items()
        }
        ens_url = settings.ens_rpc_url
        self._ens = Node(ens_url, "onchain.ensRpcUrl", 1) if ens_url else self.node
        self._tokens: dict[str, Token] = {}

    def configured(self, address: str | None, key: str) -> str:
        """Parse the address at `key` in this chain's settings. Raises `ConfigError`."""
        return configured_address(address or "", f"onchain.addresses.{self.id}.{key}")

    def target(self, *contracts: str) -> str:
        """Return the `target` of tools that use `contracts` on this chain."""
        return " ".join((f"eip155:{self.id}", *contracts))

    async def party(self, text: str) -> Party:
        """Resolve an address or an ENS name. Raises `Declined` if it is neither."""
        if "." not in text:
            return Party(parse_address(text))
        name = naming.normal_name(text)
        return Party(await naming.resolve(self._ens, name, self.id), name)

    async def token(self, text: str) -> Token:
        """An ERC-20 token, by its address or its listed symbol."""
        address = parse_address(text) if text.startswith("0x") else self._by_symbol(text)
        if address not in self._tokens:
            (decimals,) = await self.node.read(address, DECIMALS)
            symbol = next((name for name, at in self.listed.items() if at == address), "")
            claim = "" if symbol else await self._claimed_symbol(address)
            self._tokens[address] = Token(address, decimals, symbol, claim)
        return self._tokens[address]

    async def asset(self, address: str) -> Token:
        """Return the token at any address. An unlisted one without decimals, as an NFT, gets 0."""
        if address == NATIVE:
            return self.coin
        try:
            return await self.token(address)
        except Declined:
            if address in self.listed.values():
                raise
            return Token(address, 0, claimed_symbol=await self._claimed_symbol(address))

    async def balance(self, token: Token, holder: str) -> int:
        """Return how many base units of `token` the holder has."""
        if token.address == NATIVE:
            return await self.node.number("eth_getBalance", holder, "latest")
        return int((await self.node.read(token.address, _BALANCE_OF, holder))[0])

    async def holding(self, token: Token, wallet: str) -> Json:
        """Return the balance of an address or an ENS name, as tools return it."""
        holder = (await self.party(wallet)).address
        return {"wallet": checksummed(holder)} | token.amount(await self.balance(token, holder))

    async def require(self, token: Token, holder: str, needed: int) -> None:
        """Raise `Declined` unless the holder has at least `needed` base units."""
        if (held := await self.balance(token, holder)) < needed:
            has = f"{checksummed(holder)} holds {token.format(held)}"
            raise Declined("insufficient-funds", f"{has}, and needs {token.format(needed)}")

    async def allowance(self, token: str, owner: str, spender: str) -> int:
        """Return how many base units `spender` may take from `owner`."""
        return int((await self.node.read(token, _ALLOWANCE, owner, spender))[0])

    def _by_symbol(self, text: str) -> str:
        folded = {symbol.casefold(): address for symbol, address in self.listed.items()}
        if address := self.listed.get(text) or folded.get(text.casefold()):
            return address
        hint = suggestion(text, self.listed) or f" Listed: {', '.join(self.listed) or 'none'}."
        raise Declined("unknown-token", f"{text!r} is no listed token on {self.name}.{hint}")

    async def _claimed_symbol(self, address: str) -> str:
        """A contract chooses this text, so only a plain word of it may reach an approver."""
        try:
            (symbol,) = await self.node.read(address, _SYMBOL)
        except Declined:
            return ""
        return str(symbol) if re.fullmatch(r"[A-Za-z0-9.+-]{1,16}", symbol) else ""


def configured_address(address: str, setting: str) -> str:
    """Parse an address from the settings. Raises `ConfigError` naming `setting`."""
    try:
        return parse_address(address)
    except Declined as refusal:
        raise ConfigError(f"{setting}: {refusal}") from None
