"""Slack, over Socket Mode or the Events API."""

from typing import ClassVar, Literal

from pydantic import SecretStr

from openclaw_service.channels.slack.dialect import SlackDialect
from openclaw_store.config import PlatformFacts, RootUrl, UrlPath, WebhookSettings, setting


class SlackSettings(WebhookSettings):
    credential = "bot_token"
    variables: ClassVar = {
        "bot_token": "SLACK_BOT_TOKEN",
        "app_token": "SLACK_APP_TOKEN",
        "api_root": "SLACK_API_URL",
    }
    other_keys: ClassVar = {"channels": "groups", "dm.groupEnabled": "groupDms"}

    mode: Literal["socket", "http"] = setting("socket", "Socket Mode, or the Events API.")
    bot_token: SecretStr | None = setting(None, "The `xoxb-` token.")
    app_token: SecretStr | None = setting(None, "The `xapp-` token, for Socket Mode.")
    signing_secret: SecretStr | None = setting(None, "For the Events API.")
    api_root: RootUrl = setting("https://slack.com/api", "The Web API, up to the method's name.")
    group_dms: bool = setting(True, "False ignores direct chats of several people.")
    webhook_path: UrlPath = setting("/slack/events", "The path that the webhook listens on.")


PLATFORM = PlatformFacts(
    "Slack",
    SlackSettings,
    f"{__name__}.channel:Slack",
    library="slack_sdk",
    room_id="[A-Z][A-Z0-9]+",
    reply_to_mode="off",
    reply_tags_when_off=False,
    preview="partial",
    coalesce_min_chars=1500,
)
DIALECT = SlackDialect()
