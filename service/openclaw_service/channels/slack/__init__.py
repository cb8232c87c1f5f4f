"""Slack, over Socket Mode or the Events API."""

from openclaw_service.channels.slack.dialect import SlackDialect
from openclaw_service.channels.slack.settings import SlackSettings
from openclaw_store.config import Platform

PLATFORM = Platform(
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
