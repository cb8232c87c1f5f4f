"""A press of a button, and a slash command. Neither leaves a message in the chat's history."""

from typing import NamedTuple

from pydantic import AliasPath, BaseModel, Field

from openclaw_service.channels.http import Json
from openclaw_service.channels.slack.inbound import SlackMessage, readable

_ANY_COMMAND = "/openclaw"
"""Takes a command's name as its first word. Slack keeps some, such as `/status`, for itself."""


class Interaction(NamedTuple):
    id: str
    chat: str
    user: str
    text: str
    thread: str | None = None
    choice: str | None = None


class BlockAction(BaseModel):
    user: str = Field(validation_alias=AliasPath("user", "id"))
    chat: str = Field(validation_alias=AliasPath("channel", "id"))
    at: str = Field(validation_alias=AliasPath("actions", 0, "action_ts"))
    choice: str = Field(validation_alias=AliasPath("actions", 0, "value"))
    message: SlackMessage


class SlashCommand(BaseModel):
    trigger_id: str
    channel_id: str
    user_id: str
    command: str
    text: str = ""


def read_interaction(payload: Json) -> Interaction | None:
    if payload.get("type") == "block_actions":
        press = BlockAction.model_validate(payload)
        press_id = f"press-{press.user}-{press.at}"
        return Interaction(press_id, press.chat, press.user, "", press.message.thread, press.choice)
    if "command" not in payload:
        return None
    slash = SlashCommand.model_validate(payload)
    words = readable(slash.text).strip()
    text = f"{slash.command} {words}".strip()
    if slash.command == _ANY_COMMAND:
        text = f"/{words.removeprefix('/') or 'help'}"
    return Interaction(f"command-{slash.trigger_id}", slash.channel_id, slash.user_id, text)
