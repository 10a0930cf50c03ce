"""Addresses and calldata. An address is lower case everywhere but in text for people."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from eth_abi.abi import decode, encode
from eth_abi.exceptions import DecodingError, EncodingError
from eth_abi.grammar import parse
from eth_utils.address import to_checksum_address
from eth_utils.crypto import keccak

from signoff_connectors.onchain.tool import Declined

ZERO = "0x" + "0" * 40
NATIVE = "0x" + "e" * 40
"""The chain's own coin, as simulations and 1inch write it."""


def checksummed(address: str) -> str:
    """Return an address in its mixed-case EIP-55 form."""
    return to_checksum_address(address)


def parse_address(text: str) -> str:
    """Return an address in lower case. Raises `Declined` if its form or checksum is wrong."""
    if not re.fullmatch(r"0x[0-9a-fA-F]{40}", text):
        # Longer text may be a private key that was pasted by mistake.
        shown = repr(text) if len(text) < 64 else f"A text of {len(text)} characters"
        raise Declined("invalid-address", f"{shown} is not 0x followed by 40 hexadecimal digits")
    digits = text[2:]
    if digits not in (digits.lower(), digits.upper()) and text != checksummed(text):
        raise Declined("invalid-address", f"{text} fails its checksum. Check every character")
    return text.lower()


def from_hex(text: str) -> bytes:
    """Decode hexadecimal text, with or without `0x`."""
    return bytes.fromhex(text.removeprefix("0x"))


def topic(signature: str) -> str:
    """Return the Keccak hash of an event's or a function's signature."""
    return "0x" + keccak(text=signature).hex()


def _types(group: str) -> list[str]:
    return [] if group == "()" else [part.to_type_str() for part in parse(group).components]


@dataclass(frozen=True)
class Function:
    """A contract's function, such as `Function("balanceOf", "(address)", "(uint256)")`."""

    name: str
    inputs: str = "()"
    outputs: str = "()"

    @cached_property
    def selector(self) -> str:
        """The four bytes that start a call of this function, in hexadecimal."""
        return topic(self.name + self.inputs)[:10]

    def encode(self, *values: Any) -> str:
        """Return the calldata of a call. Raises `Declined` if a value does not fit its type."""
        try:
            return self.selector + encode(_types(self.inputs), values).hex()
        except EncodingError as error:
            raise Declined("invalid-arguments", f"{self.name}: {error}") from None

    def arguments(self, data: str) -> tuple[Any, ...] | None:
        """What calldata passes to this function, or None if it is no call of it."""
        if not data.startswith(self.selector):
            return None
        try:
            return decode(_types(self.inputs), from_hex(data[10:]))
        except (DecodingError, ValueError, OverflowError):
            return None

    def results(self, data: str, contract: str) -> tuple[Any, ...]:
        """Decode what `contract` returned. Raises `Declined` if it has another form."""
        try:
            return decode(_types(self.outputs), from_hex(data))
        except (DecodingError, ValueError, OverflowError):
            where = f"{checksummed(contract)} does not answer {self.name}()"
            raise Declined("wrong-contract", f"{where}. Check the address and the chain") from None


_ERROR = Function("Error", "(string)")
_PANIC = Function("Panic", "(uint256)")
_OFFCHAIN = Function("OffchainLookup", "(address,string[],bytes,bytes4,bytes)")


def revert_reason(data: object) -> str | None:
    """Why a contract refused, from the data of its revert."""
    if not isinstance(data, str) or not re.match(r"0x[0-9a-f]{8}", data):
        return None
    if message := _ERROR.arguments(data):
        return repr(message[0][:200])
    if code := _PANIC.arguments(data):
        return f"panic {code[0]:#x}"
    if data.startswith(_OFFCHAIN.selector):
        return "it asks for an offchain lookup (CCIP-read), which signoff never follows"
    return f"error {data[:10]}"
