"""`channels`: the platforms to connect, and each account's settings with all that it inherits."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any

from pydantic import ConfigDict, TypeAdapter, model_validator
from typing_extensions import TypedDict

from openclaw_store.config.accounts import ChannelDefaults, ChannelSettings
from openclaw_store.config.platforms import platform
from openclaw_store.config.section import Section, setting
from openclaw_store.values.inbound import DEFAULT_ACCOUNT, LOCAL


class Channels(Section):
    """Every key but `defaults` is a channel's name, and holds the settings of its platform."""

    model_config = ConfigDict(extra="allow")

    defaults: ChannelDefaults = setting({}, "Settings for every channel.")

    @model_validator(mode="before")
    @classmethod
    def _each_by_its_platform(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        names = tuple(name for name in table if name not in cls.model_fields)
        return table | _validator(names).validate_python(table) if names else table

    @cached_property
    def configured(self) -> dict[str, ChannelSettings]:
        """Each channel in the config, as it is written."""
        return {name: value for name, value in self if isinstance(value, ChannelSettings)}

    def account(self, channel: str, account_id: str = DEFAULT_ACCOUNT) -> ChannelSettings:
        """The account's settings over its channel's, over the defaults. Any name will do."""
        merged = self._merged
        if (channel, account_id) in merged:
            return merged[channel, account_id]
        is_known = channel in (LOCAL, *self.configured) or platform(channel).channel
        known = channel if is_known else ""
        if (known, None) not in merged:
            merged[known, None] = self._channel(known)
        return merged[known, None]

    def enabled_accounts(self) -> Iterator[tuple[str, str, ChannelSettings]]:
        for channel in self.configured:
            for account_id in self.account_ids(channel):
                settings = self.account(channel, account_id)
                if settings.enabled:
                    yield channel, account_id, settings

    def account_ids(self, channel: str) -> tuple[str, ...]:
        """The named accounts, and `default` if the channel has credentials that none inherits."""
        written = self.configured.get(channel)
        if written is None or not written.accounts:
            return (DEFAULT_ACCOUNT,)
        key = written.credential
        if key and all(getattr(each, key) for each in (written, *written.accounts.values())):
            return tuple(dict.fromkeys((DEFAULT_ACCOUNT, *written.accounts)))
        return tuple(written.accounts)

    def default_account(self, channel: str) -> str:
        ids = self.account_ids(channel)
        first = DEFAULT_ACCOUNT if DEFAULT_ACCOUNT in ids else ids[0]
        return self.account(channel).default_account or first

    @cached_property
    def _merged(self) -> dict[tuple[str, str | None], ChannelSettings]:
        return {
            (channel, account_id): self._channel(channel).overlaid(account)
            for channel, written in self.configured.items()
            for account_id, account in written.accounts.items()
            if written.enabled
        }

    def _channel(self, name: str) -> ChannelSettings:
        written = self.configured.get(name) or platform(name).settings.unwritten()
        return written.overlaid(self.defaults).overlaid(written)


@cache
def _validator(names: tuple[str, ...]) -> TypeAdapter[Any]:
    kinds = {name: platform(name).settings for name in names}
    return TypeAdapter(TypedDict("Platforms", kinds))  # type: ignore[operator]
