"""A group that becomes a supergroup gets a new id. The cursors remember its old one."""

from collections.abc import Mapping

from openclaw_service.channels.http import Json
from openclaw_store import InboundMessage

_FORMER_ID = "former:"


def upgrades_in(updates: list[Json]) -> dict[str, str]:
    """The cursors to store. Telegram tells both chats, in either order."""
    cursors = {}
    for update in updates:
        match update.get("message"):
            case {"migrate_to_chat_id": int(new), "chat": {"id": int(old)}} | {
                "migrate_from_chat_id": int(old),
                "chat": {"id": int(new)},
            }:
                cursors[f"{_FORMER_ID}{new}"] = str(old)
    return cursors


def with_former_id(message: InboundMessage, cursors: Mapping[str, str]) -> InboundMessage:
    former = cursors.get(_FORMER_ID + message.conversation)
    return message.model_copy(update={"former_conversation": former}) if former else message
