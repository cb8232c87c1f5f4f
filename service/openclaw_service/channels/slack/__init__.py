"""Slack, over Socket Mode or the Events API."""

from openclaw_service.channels.slack.channel import Slack
from openclaw_service.channels.slack.settings import SlackSettings
from openclaw_service.channels.webhooks import Webhooks
from openclaw_store import Channel


def create(account_id: str, settings: SlackSettings, webhooks: Webhooks) -> Channel:
    return Slack(account_id, settings, webhooks)
