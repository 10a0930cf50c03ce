"""Whose key signs for a principal. No error shows a key, or what a host's function said."""

import inspect
import json
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from signoff_connectors.contract import Principal
from signoff_connectors.errors import ConfigError
from signoff_connectors.files import expand_env, read_json
from signoff_connectors.onchain.settings import Keystore, OnchainSettings
from signoff_connectors.onchain.tool import Declined

if TYPE_CHECKING:
    from eth_account.signers.local import LocalAccount


class NoWallet(Declined):
    """The principal has no key to sign with."""

    def __init__(self) -> None:
        super().__init__("no-wallet", "No wallet is set up for this user.")


class Signers:
    """The source of signing keys: one shared key, or the host's function of the principal."""

    def __init__(self, settings: OnchainSettings, signer: Any) -> None:
        self._lookup = signer if callable(signer) else None
        self._shared = None if self._lookup else _shared_account(settings, signer)
        self.available = bool(self._lookup or self._shared)
        self.credential = "per-principal" if self._lookup else "shared"
        self.secrets = {bytes(self._shared.key).hex()} if self._shared else set()

    async def account(self, principal: Principal) -> "LocalAccount | None":
        """Return the principal's account, if any. Raises `Declined` if the function fails."""
        if not self._lookup:
            return self._shared
        try:
            key = self._lookup(principal)
            if inspect.isawaitable(key):
                key = await key
            return None if key is None else _account(key, "What the signer function returned")
        except ConfigError as error:
            raise Declined("signer-failed", str(error)) from None
        except Exception as error:
            message = f"The signer function raised {type(error).__name__}"
            raise Declined("signer-failed", message) from None


def _shared_account(settings: OnchainSettings, signer: Any) -> "LocalAccount | None":
    if signer is not None:
        return _account(signer, "The signer")
    if settings.private_key:
        key = expand_env(settings.private_key, "onchain.privateKey")
        return _account(key, f"onchain.privateKey: {settings.private_key}")
    return _open(settings.keystore) if settings.keystore else None


def _account(key: Any, source: str) -> "LocalAccount":
    from eth_account import Account
    from eth_account.signers.local import LocalAccount

    if isinstance(key, LocalAccount):
        return key
    try:
        account: LocalAccount = Account.from_key(key.strip() if isinstance(key, str) else key)
    except Exception:
        raise ConfigError(f"{source} is not a private key of 64 hexadecimal digits") from None
    return account


def _open(keystore: Keystore) -> "LocalAccount":
    password = expand_env(keystore.password, "onchain.keystore.password")
    content = read_json(keystore.path)
    try:
        key = _decrypt(json.dumps(content), password)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        wrong = "MAC mismatch" in str(error)
        cause = f"{keystore.password} is not its password" if wrong else "is not a keystore file"
        raise ConfigError(f"{keystore.path}: {cause}") from None
    return _account(key, str(keystore.path))


@lru_cache(maxsize=4)
def _decrypt(content: str, password: str) -> bytes:
    """Slow by design, and every plugin opens the same file."""
    from eth_account import Account

    return bytes(Account.decrypt(content, password))
