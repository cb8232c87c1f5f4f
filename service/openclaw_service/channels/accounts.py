"""Naming an account's place in the config, so that an error points at the key to fix."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import SecretStr

from openclaw_service.channels.http import CallFailed
from openclaw_store import DEFAULT_ACCOUNT, ConfigError


def config_path(channel: str, account: str) -> str:
    if account == DEFAULT_ACCOUNT:
        return f"channels.{channel}"
    return f"channels.{channel}.accounts.{account}"


def required(value: str | SecretStr | None, key: str, cure: str) -> str:
    """A setting that the channel cannot do without. `key` is its whole path."""
    text = value.get_secret_value() if isinstance(value, SecretStr) else value
    if not text or not text.strip():
        raise ConfigError(f"{key} is not set. {cure}")
    return text.strip()


@contextmanager
def verifying(keys: str) -> Iterator[None]:
    """Around a channel's first call. If the platform refuses it, those keys are the suspects."""
    try:
        yield
    except CallFailed as failure:
        if failure.is_refusal:
            raise ConfigError(f"{failure}. Check {keys}.") from None
        raise
