"""One sender's signed transactions, kept in the guard's store before any of them is broadcast.

A nonce is taken, signed for and stored in one commit. So two processes cannot take the same one,
and a nonce that is taken always has bytes that anyone can send.
"""

import time
from collections.abc import Callable, Sequence
from typing import Self, TypeVar

from pydantic import Field

from signoff_connectors.connector import State, StateStore
from signoff_connectors.contract import Model
from signoff_connectors.onchain.amounts import Units
from signoff_connectors.onchain.effects import Movement, Step
from signoff_connectors.onchain.node import Node

T = TypeVar("T")

REORGANISATION_SECONDS = 3600
"""Longer than any reorganisation, after which the bytes would be needed again."""


class Signed(Model):
    """A signed transaction, stored under its nonce."""

    nonce: int
    hash: str
    raw: str
    step: Step | None = None
    gas: int = 0
    ceiling: Units
    tip: Units | None = None
    at: float
    deadline: int | None = None
    call: str | None = None
    cancels: bool = False
    replaces: str | None = None
    """The hash that had this nonce before."""
    by: str | None = None
    """The call that sped up or cancelled `call`."""
    logged_at: float | None = None
    """When it was first offered to a node, since it was signed or last mined."""


class Mined(Model):
    """What was last seen to hold a call's last nonce, kept since nodes soon prune their state."""

    hash: str
    block_hash: str
    is_own: bool
    seen_at: float
    earlier: list[str] = Field(default_factory=list)
    """What carried out the call's earlier steps."""
    coin: list[Movement] | None = None
    """None if the coin's movements are not known."""


class Record(Model):
    """What was signed for one call, in order. A record without hashes says that nothing will be."""

    hashes: list[str] = Field(default_factory=list)
    last_nonce: int = 0
    block: int = 0
    """The chain's height when they were signed."""
    cancellations: list[str] = Field(default_factory=list)
    speed_ups: list[str] = Field(default_factory=list)
    """These two compete for `last_nonce`."""
    earlier_replacements: list[str] = Field(default_factory=list)
    mined: Mined | None = None

    @property
    def all_hashes(self) -> list[str]:
        """Every transaction that was signed under the call's nonces."""
        return [*self.hashes, *self.cancellations, *self.speed_ups, *self.earlier_replacements]


class Journal:
    """The stored transactions and nonces of one sender on one chain."""

    def __init__(self, store: StateStore, chain_id: int, sender: str, genesis: str) -> None:
        self._store = store
        self._namespace = f"onchain:{chain_id}:{sender}"
        # A development chain starts again under the same id. Its old nonces mean nothing then.
        self._queue = f"queue:{genesis}:"

    @classmethod
    async def open(cls, node: Node, store: StateStore, sender: str) -> Self:
        """Return the sender's journal. Raises `Declined` if the node is on another chain."""
        await node.verify()
        genesis = await node.ask("eth_getBlockByNumber", "0x0", False) or {}
        return cls(store, node.chain_id, sender, genesis.get("hash", ""))

    async def record(self, key: str) -> Record | None:
        """Return what was signed for the call with this key, if anything."""
        stored = await self._transact(lambda state: state.get(f"call:{key}"))
        return None if stored is None else Record.model_validate(stored)

    async def record_or_fence(self, key: str) -> Record:
        """Return the call's record.

        If it has none, store an empty one, so that a process that is late cannot sign for the call.
        """
        return await self._record_once(key, lambda _: Record())

    async def sign(
        self,
        key: str,
        signers: Sequence[Callable[[int], Signed]],
        *,
        mined: int,
        pending: int,
        block: int,
    ) -> Record:
        """Give each signer the next nonce, unless the call has a record already."""

        def take_nonces(state: State) -> Record:
            queued = [Signed.model_validate(value) for _, value in state.items(self._queue)]
            first = max(pending, mined, *(signed.nonce + 1 for signed in queued))
            for old in queued:
                if old.nonce < mined and old.at < time.time() - REORGANISATION_SECONDS:
                    state.delete(self._slot(old.nonce))
            batch = [sign(nonce) for nonce, sign in enumerate(signers, first)]
            for signed in batch:
                state.put(self._slot(signed.nonce), signed.to_json())
            hashes = [signed.hash for signed in batch]
            return Record(hashes=hashes, last_nonce=batch[-1].nonce, block=block)

        return await self._record_once(key, take_nonces)

    async def queued(self, nonces: Sequence[int]) -> dict[int, Signed]:
        """Return the stored transactions for those of `nonces` that have one."""
        slots = [self._slot(nonce) for nonce in nonces]
        stored = await self._transact(lambda state: [state.get(slot) for slot in slots])
        return {signed.nonce: signed for signed in map(Signed.model_validate, filter(None, stored))}

    async def waiting(self, name: str, mined: int) -> list[Signed]:
        """Return a call's transactions from nonce `mined` on.

        `name` is any of their hashes, its key, or that of the call that last replaced them.
        """

        def find(state: State) -> list[Signed]:
            queued = (Signed.model_validate(value) for _, value in state.items(self._queue))
            return [
                signed
                for signed in queued
                if signed.nonce >= mined
                and signed.call
                and name in (signed.call, signed.by, *_record(state, signed.call).all_hashes)
            ]

        return await self._transact(find)

    async def replace(self, old: Signed | None, new: Signed) -> Signed | None:
        """Put `new` in the place of `old`, and return it. None if another process was first."""
        return await self._transact(
            lambda state: self._swap(state, old, new) if self._holds(state, old, new) else None
        )

    async def replace_for(
        self, key: str, pairs: Sequence[tuple[Signed, Signed]], block: int
    ) -> Record:
        """Replace all as the call `key`, or none if one has been replaced meanwhile."""

        def swap_all(state: State) -> Record:
            if not all(self._holds(state, old, new) for old, new in pairs):
                return Record()
            hashes = [self._swap(state, old, new).hash for old, new in pairs]
            return Record(hashes=hashes, last_nonce=pairs[-1][1].nonce, block=block)

        return await self._record_once(key, swap_all)

    async def note_logged(self, signed: Signed) -> None:
        """Note that the log has this transaction, so that trying it again adds no event."""

        def note(state: State) -> None:
            if self._holds(state, signed, signed):
                logged = signed.model_copy(update={"logged_at": time.time()})
                state.put(self._slot(signed.nonce), logged.to_json())

        await self._transact(note)

    async def note_mined(self, key: str, mined: Mined) -> Record:
        """Store what settled a call. To send it after this, as after a reorganisation, is news."""

        def note(state: State) -> Record:
            record = _record(state, key).model_copy(update={"mined": mined})
            state.put(f"call:{key}", record.to_json())
            for back in range(len(record.hashes)):
                if stored := state.get(slot := self._slot(record.last_nonce - back)):
                    unlogged = Signed.model_validate(stored).model_copy(update={"logged_at": None})
                    state.put(slot, unlogged.to_json())
            return record

        return await self._transact(note)

    def _holds(self, state: State, old: Signed | None, new: Signed) -> bool:
        return (state.get(self._slot(new.nonce)) or {}).get("hash") == (old.hash if old else None)

    def _swap(self, state: State, old: Signed | None, new: Signed) -> Signed:
        new = new.model_copy(update={"replaces": old.hash if old else None})
        state.put(self._slot(new.nonce), new.to_json())
        if new.call:
            record = _record(state, new.call)
            rivals = record.cancellations if new.cancels else record.speed_ups
            is_last = record.last_nonce == new.nonce
            (rivals if is_last else record.earlier_replacements).append(new.hash)
            state.put(f"call:{new.call}", record.to_json())
        return new

    async def _record_once(self, key: str, create: Callable[[State], Record]) -> Record:
        def get_or_create(state: State) -> Record:
            if (stored := state.get(f"call:{key}")) is not None:
                return Record.model_validate(stored)
            record = create(state)
            state.put(f"call:{key}", record.to_json())
            return record

        return await self._transact(get_or_create)

    def _slot(self, nonce: int) -> str:
        return f"{self._queue}{nonce:020}"

    async def _transact(self, change: Callable[[State], T]) -> T:
        return await self._store.transact(self._namespace, change)


def _record(state: State, key: str) -> Record:
    return Record.model_validate(state.get(f"call:{key}"))
