"""`channels`: the platforms to connect, and each account's settings with all that it inherits."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal, overload

from pydantic import ConfigDict, Field

from openclaw_store.config.accounts import ChannelDefaults, ChannelSettings
from openclaw_store.config.platforms import (
    DiscordSettings,
    IMessageSettings,
    MatrixSettings,
    SlackSettings,
    TeamsSettings,
    TelegramSettings,
    WhatsAppSettings,
)
from openclaw_store.config.section import Section, setting
from openclaw_store.values.inbound import DEFAULT_ACCOUNT

PLATFORMS: dict[str, type[ChannelSettings]] = {
    "telegram": TelegramSettings,
    "discord": DiscordSettings,
    "slack": SlackSettings,
    "whatsapp": WhatsAppSettings,
    "imessage": IMessageSettings,
    "msteams": TeamsSettings,
    "matrix": MatrixSettings,
}


class Channels(Section):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, ChannelSettings] = Field(init=False)

    defaults: ChannelDefaults = setting({}, "Settings for every channel.")
    telegram: TelegramSettings | None = setting(None, "Telegram.")
    discord: DiscordSettings | None = setting(None, "Discord.")
    slack: SlackSettings | None = setting(None, "Slack.")
    whatsapp: WhatsAppSettings | None = setting(None, "WhatsApp, through the Cloud API.")
    imessage: IMessageSettings | None = setting(None, "iMessage, through `imsg`.")
    msteams: TeamsSettings | None = setting(None, "Microsoft Teams.")
    matrix: MatrixSettings | None = setting(None, "Matrix.")
    local: ChannelSettings | None = setting(None, "The HTTP API, the terminal and the Control UI.")

    @cached_property
    def configured(self) -> dict[str, ChannelSettings]:
        """Each channel in the config, as it is written."""
        return {name: value for name, value in self if isinstance(value, ChannelSettings)}

    @overload
    def account(self, channel: Literal["telegram"], account_id: str = ...) -> TelegramSettings: ...
    @overload
    def account(self, channel: Literal["discord"], account_id: str = ...) -> DiscordSettings: ...
    @overload
    def account(self, channel: Literal["slack"], account_id: str = ...) -> SlackSettings: ...
    @overload
    def account(self, channel: Literal["whatsapp"], account_id: str = ...) -> WhatsAppSettings: ...
    @overload
    def account(self, channel: Literal["imessage"], account_id: str = ...) -> IMessageSettings: ...
    @overload
    def account(self, channel: Literal["msteams"], account_id: str = ...) -> TeamsSettings: ...
    @overload
    def account(self, channel: Literal["matrix"], account_id: str = ...) -> MatrixSettings: ...
    @overload
    def account(self, channel: str, account_id: str = ...) -> ChannelSettings: ...
    def account(self, channel: str, account_id: str = DEFAULT_ACCOUNT) -> ChannelSettings:
        """The account's settings over its channel's, over the defaults. Any name will do."""
        merged = self._merged
        if (channel, account_id) in merged:
            return merged[channel, account_id]
        known = channel if channel in self.configured or channel in PLATFORMS else ""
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
        written = self.configured.get(name) or PLATFORMS.get(name, ChannelSettings)()
        return written.overlaid(self.defaults).overlaid(written)
