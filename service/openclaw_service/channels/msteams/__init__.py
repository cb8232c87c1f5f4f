"""Microsoft Teams, through the Bot Framework's connector."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from pydantic import SecretStr

from openclaw_service.channels.msteams.dialect import TeamsDialect
from openclaw_store.config import (
    ChannelSettings,
    Name,
    PlatformFacts,
    Port,
    RootUrl,
    Section,
    Space,
    Url,
    UrlPath,
    setting,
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


PLATFORM = PlatformFacts(
    "Teams",
    TeamsSettings,
    f"{__name__}.channel:Teams",
    library="jwt",
    short_name="teams",
)
DIALECT = TeamsDialect()
