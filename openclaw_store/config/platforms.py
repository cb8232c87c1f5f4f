"""The keys that only one platform has: credentials, addresses and the like."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Literal

from pydantic import SecretStr

from openclaw_store.config.accounts import ChannelSettings, Space
from openclaw_store.config.section import (
    Ids,
    Name,
    Port,
    ProxyUrl,
    RootUrl,
    Section,
    SocketUrl,
    Url,
    UrlPath,
    setting,
)


class WebhookSettings(ChannelSettings):
    webhook_host: Name = setting("127.0.0.1", "The address that the webhook listens on.")
    webhook_port: Port = setting(8787, "Its port, which serves only webhooks.")


class TelegramSettings(WebhookSettings):
    credential = "bot_token"
    variables: ClassVar = {"bot_token": "TELEGRAM_BOT_TOKEN"}

    bot_token: SecretStr | None = setting(None, "The token from BotFather.")
    token_file: Path | None = setting(None, "A file that holds the token. Outranks `botToken`.")
    api_root: RootUrl = setting("https://api.telegram.org", "The Bot API, without `/bot<token>`.")
    proxy: ProxyUrl | None = setting(None, "An HTTP or SOCKS proxy.")
    link_preview: bool = setting(True, "Let Telegram preview the first link in a reply.")
    webhook_url: Url | None = setting(None, "The webhook's public address. Unset: long polling.")
    webhook_secret: SecretStr | None = setting(None, "Proves that a request is Telegram's.")
    webhook_path: UrlPath = setting("/telegram-webhook", "The path that the webhook listens on.")


class DiscordSettings(ChannelSettings):
    credential = "token"
    variables: ClassVar = {"token": "DISCORD_BOT_TOKEN", "api_root": "DISCORD_API_URL"}

    token: SecretStr | None = setting(None, "The bot's token.")
    application_id: Name | None = setting(None, "The application's id.")
    api_root: RootUrl = setting("https://discord.com/api/v10", "The REST API, with its version.")
    gateway_url: SocketUrl | None = setting(None, "The WebSocket address. Unset: Discord's.")
    proxy: ProxyUrl | None = setting(None, "An HTTP or SOCKS proxy.")
    guilds: dict[str, Space] = setting({}, "If any are listed, by id or `*`, only those are used.")

    @property
    def spaces(self) -> Mapping[str, Space]:
        return self.guilds


class SlackSettings(WebhookSettings):
    credential = "bot_token"
    variables: ClassVar = {
        "bot_token": "SLACK_BOT_TOKEN",
        "app_token": "SLACK_APP_TOKEN",
        "api_root": "SLACK_API_URL",
    }

    mode: Literal["socket", "http"] = setting("socket", "Socket Mode, or the Events API.")
    bot_token: SecretStr | None = setting(None, "The `xoxb-` token.")
    app_token: SecretStr | None = setting(None, "The `xapp-` token, for Socket Mode.")
    signing_secret: SecretStr | None = setting(None, "For the Events API.")
    api_root: RootUrl = setting("https://slack.com/api", "The Web API, up to the method's name.")
    webhook_path: UrlPath = setting("/slack/events", "The path that the webhook listens on.")


class WhatsAppSettings(WebhookSettings):
    credential = "phone_number_id"

    phone_number_id: Name | None = setting(None, "The Cloud API's id for the business number.")
    access_token: SecretStr | None = setting(None, "A system user's token.")
    app_secret: SecretStr | None = setting(None, "Proves that a request is Meta's.")
    verify_token: SecretStr | None = setting(None, "The word that you gave Meta for the webhook.")
    api_root: RootUrl = setting("https://graph.facebook.com/v25.0", "The API, with its version.")
    webhook_path: UrlPath = setting("/whatsapp-webhook", "The path that the webhook listens on.")
    message_prefix: str = setting("", "Put before each inbound text that the model sees.")


class IMessageSettings(ChannelSettings):
    cli_path: Name = setting("imsg", "The `imsg` program, or a script that runs it.")
    db_path: Path | None = setting(None, "The Messages database. Unset: the user's own.")
    remote_host: Name | None = setting(None, "The Mac that `cliPath` reaches. Files are refused.")
    include_attachments: bool = setting(False, "Pass on the files that people send.")
    attachment_roots: tuple[Path, ...] = setting(
        (), "The folders that files may be read from. Unset: that of Messages."
    )
    send_transport: Literal["auto", "bridge", "applescript"] = setting("auto", "How `imsg` sends.")
    coalesce_same_sender_dms: bool = setting(
        False, "Hold direct texts, commands too, so that a text and its link form one turn."
    )


class TeamsWebhook(Section):
    host: Name = setting("127.0.0.1", "The address that the webhook listens on.")
    port: Port = setting(3978, "Its port, which serves only webhooks.")
    path: UrlPath = setting("/api/messages", "Its path.")


class TeamsSettings(ChannelSettings):
    credential = "app_id"
    variables: ClassVar = {
        "app_id": "MSTEAMS_APP_ID",
        "app_password": "MSTEAMS_APP_PASSWORD",
        "tenant_id": "MSTEAMS_TENANT_ID",
    }

    app_id: Name | None = setting(None, "The Azure bot's application id.")
    app_password: SecretStr | None = setting(None, "Its client secret.")
    tenant_id: Name | None = setting(None, "Its tenant.")
    auth_type: Literal["secret"] = setting("secret", "How the bot signs in.")
    cloud: Literal["Public"] = setting("Public", "Only the public cloud is supported.")
    service_url: RootUrl | None = setting(None, "The connector for a chat that never wrote to us.")
    open_id_metadata_url: Url = setting(
        "https://login.botframework.com/v1/.well-known/openidconfiguration",
        "Where the keys that sign inbound requests are published.",
    )
    token_url: Url | None = setting(None, "Where the bot signs in. Unset: its tenant's endpoint.")
    webhook: TeamsWebhook = setting({}, "The messaging endpoint.")
    teams: dict[str, Space] = setting({}, "If any are listed, by id or `*`, only those are used.")

    @property
    def spaces(self) -> Mapping[str, Space]:
        return self.teams


class MatrixSettings(ChannelSettings):
    credential = "access_token"
    variables: ClassVar = {
        "homeserver": "MATRIX_HOMESERVER",
        "access_token": "MATRIX_ACCESS_TOKEN",
        "user_id": "MATRIX_USER_ID",
    }

    homeserver: RootUrl | None = setting(None, "The server's address.")
    access_token: SecretStr | None = setting(None, "The bot user's token.")
    user_id: Name | None = setting(None, "The bot user. Unset: the server is asked.")
    auto_join: Literal["off", "allowlist", "always"] = setting("off", "Which invites to accept.")
    auto_join_allowlist: Ids = setting((), "Room ids, aliases or `*`, for `allowlist`.")
