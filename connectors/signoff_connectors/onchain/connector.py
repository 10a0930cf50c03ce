"""The connector that every onchain plugin is: a table of tools, each with an action."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from signoff_connectors.connector import Clearance, Host, StateStore
from signoff_connectors.contract import (
    Connect,
    Json,
    Prepared,
    PreparedCall,
    Principal,
    RunContext,
    ToolCall,
    ToolDescriptor,
    ToolOutcome,
)
from signoff_connectors.errors import ConfigError
from signoff_connectors.files import to_model
from signoff_connectors.names import name_start
from signoff_connectors.onchain.settings import OnchainSettings
from signoff_connectors.onchain.signers import NoWallet, Signers
from signoff_connectors.onchain.tool import Declined, Tool
from signoff_connectors.rest import RestError, StatusError

if TYPE_CHECKING:
    from eth_account.signers.local import LocalAccount

_UNITS = re.compile(r"base units|in wei|^u?int[0-9]+, as text")
_FRACTION = re.compile(r"[0-9]*\.[0-9]+(e-?[0-9]+)?|[0-9]+e-[0-9]+")


@dataclass(frozen=True)
class Caller:
    """What an action may use on behalf of one principal."""

    principal: Principal
    signers: Signers | None
    host: Host | None

    async def account(self) -> "LocalAccount":
        """Return the principal's signing account. Raises `NoWallet` if there is none."""
        if self.signers and (account := await self.signers.account(self.principal)):
            return account
        raise NoWallet

    async def approved_account(self, address: str) -> "LocalAccount":
        """Return the account. Raises `Declined` if it is not the one that the approver saw."""
        account = await self.account()
        if account.address.lower() != address:
            approved = f"This was approved for the wallet {address}"
            raise Declined("wrong-wallet", f"{approved}, but the signer is now {account.address}")
        return account

    async def address(self) -> str:
        """Return the account's address in lower case. Raises `NoWallet`."""
        return (await self.account()).address.lower()

    @property
    def store(self) -> StateStore:
        """The guard's store for connectors. Raises `Declined` outside a guard."""
        if self.host is None:
            raise Declined(
                "no-store", "Signing needs a guard's store. Give the connector to a Guard"
            )
        return self.host.store

    async def has_failed(self, key: str) -> bool:
        """Whether the guard has recorded the call with this key as failed."""
        return bool(self.host and self.host.has_failed and await self.host.has_failed(key))

    async def may_send(self, key: str) -> Clearance:
        """Whether the guard still lets anything be sent for the call with this key."""
        return await self.host.may_send(key) if self.host and self.host.may_send else "run"

    async def log_send(self, key: str, action: str, detail: Json) -> None:
        """Have the guard log what is about to be sent for the call with this key."""
        if self.host and self.host.log_send:
            await self.host.log_send(key, action, detail)

    def detail(self, chain_id: int, address: str) -> Json:
        """What the log records of a signature."""
        credential = self.signers.credential if self.signers else None
        return {"chain": chain_id, "accountId": address, "credential": credential}


class Action:
    """What a tool does. A `Declined` or `RestError` out of it means that nothing took effect."""

    def __init__(self, tool: type[Tool]) -> None:
        self.tool = tool

    def parse(self, args: Json) -> Any:
        """Validate the arguments as the tool's model. Raises `Declined`."""
        try:
            return to_model(args, self.tool, self.tool.raw_name)
        except ConfigError as error:
            raise Declined("invalid-arguments", str(error)) from None

    async def prepare(self, call: ToolCall, caller: Caller) -> Prepared | None:
        """Return what policy and the approver need to see, if the tool has any."""
        return None

    async def execute(self, call: PreparedCall, caller: Caller) -> ToolOutcome:
        """Run the call."""
        raise NotImplementedError

    async def reconcile(self, call: PreparedCall, caller: Caller) -> ToolOutcome | None:
        """Return the outcome of an interrupted call, or None if it cannot be told."""
        return None


class Read(Action):
    """An action that changes nothing."""

    def __init__(self, tool: type[Tool], read: Callable[[Any, Caller], Awaitable[Any]]) -> None:
        super().__init__(tool)
        self._read = read

    async def execute(self, call: PreparedCall, caller: Caller) -> ToolOutcome:
        """Return what the read function gives. Raises `Declined` for a malformed reply."""
        with parsing_reply():
            return ToolOutcome.success(await self._read(self.parse(call.args), caller))


@contextmanager
def parsing_reply() -> Iterator[None]:
    """Raise `Declined` if the block fails on a service's reply that has an unknown form."""
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else type(error).__name__
        message = f"The service's reply has an unknown form ({cause})"
        raise Declined("unexpected-reply", message) from error


def failure(error: Declined | RestError, detail: Json | None = None, note: str = "") -> ToolOutcome:
    """Turn an error into the outcome of a call without effect, with `note` after its message."""
    code = getattr(error, "code", "unavailable")
    if isinstance(error, StatusError) and error.refused:
        code = "rate-limited" if error.status == 429 else "refused"
    message = f"{str(error).rstrip('.')}. {note}" if note else str(error)
    return ToolOutcome.failure(code, message, detail=detail, no_effect=True)


class OnchainConnector:
    """The connector of one plugin. It offers signing tools only if it has a signer."""

    def __init__(
        self,
        plugin: str,
        settings: OnchainSettings,
        actions: Sequence[Action],
        target: str,
        signers: Signers | None = None,
    ) -> None:
        self.name = f"goat:{plugin}"
        self.secrets = [*settings.secrets(), *(signers.secrets if signers else ())]
        self._plugin = plugin
        self._signers = signers
        self._host: Host | None = None
        can_sign = signers and signers.available
        offered = [action for action in actions if can_sign or not action.tool.needs_signer]
        self._descriptors = [action.tool.describe(plugin, target) for action in offered]
        self._actions: dict[str, Action] = {}
        for tool, action in zip(self._descriptors, offered, strict=True):
            if (first := self._actions.setdefault(tool.name, action)) is not action:
                both = f"{first.tool.raw_name} and {tool.raw_name}"
                raise ConfigError(f"{self.name}: {both} would both be named {tool.name}")

    def attach(self, host: Host) -> None:
        """Keep the guard's services, which signing needs."""
        self._host = host

    def may_own(self, name: str) -> bool:
        """Whether a tool's name has this plugin's prefix."""
        return name.startswith(name_start(f"goat_{self._plugin}"))

    async def descriptors(self) -> Sequence[ToolDescriptor]:
        """Return the tools on offer."""
        return self._descriptors

    def screen(self, call: ToolCall) -> str | None:
        """Say how to mend an amount in whole tokens, of which the schema names only a pattern."""
        for name, field in self._action(call).tool.model_fields.items():
            key = field.alias or name
            is_units = _UNITS.search(field.description or "")
            if is_units and _FRACTION.fullmatch(str(call.args.get(key))):
                return (
                    f'The argument "{key}" is in base units, which have no fraction. '
                    "goat_erc20_convert_to_base_unit turns whole tokens into them."
                )
        return None

    async def prepare(self, call: ToolCall, ctx: RunContext) -> Prepared | ToolOutcome | None:
        """Prepare a call, or return the outcome that says why it cannot run."""
        try:
            return await self._action(call).prepare(call, self._caller(ctx))
        except NoWallet as refusal:
            connect = Connect(connector=self.name, toolkit=self._plugin, message=str(refusal))
            return ToolOutcome(status="connect-required", connect=connect)
        except (Declined, RestError) as error:
            return failure(error)

    async def execute(self, call: PreparedCall, ctx: RunContext) -> ToolOutcome:
        """Run a call. A refusal becomes a failed outcome."""
        try:
            return await self._action(call).execute(call, self._caller(ctx))
        except (Declined, RestError) as error:
            return failure(error)

    async def reconcile(self, call: PreparedCall, ctx: RunContext) -> ToolOutcome | None:
        """Return the outcome of an interrupted call, or None if it cannot be told yet."""
        try:
            return await self._action(call).reconcile(call, self._caller(ctx))
        except (Declined, RestError):
            return None

    def _action(self, call: ToolCall) -> Action:
        if call.tool not in self._actions:
            raise Declined("unknown-tool", f"{self.name} does not offer {call.tool}")
        return self._actions[call.tool]

    def _caller(self, ctx: RunContext) -> Caller:
        return Caller(ctx.principal, self._signers, self._host)
