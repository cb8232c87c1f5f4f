"""The built-in `message` tool: the only way to speak where final text stays private."""

from collections.abc import Mapping, Sequence
from typing import Any

from openclaw_store.agent.model import ToolSpec
from openclaw_store.agent.protocol import Turn
from openclaw_store.agent.tool import ToolError, is_offered
from openclaw_store.config.policy import ReplyPolicy, RunPolicy
from openclaw_store.values.inbound import Media, well_formed

MESSAGE_TOOL = ToolSpec(
    "message",
    "Send a message to the current chat.",
    {
        "type": "object",
        "properties": {
            "action": {"type": "string", "enum": ["send"]},
            "text": {"type": "string", "description": "The message, in Markdown."},
            "media": {
                "type": "array",
                "items": {"type": "string"},
                "description": "Files attached earlier in this conversation, named as shown there.",
            },
            "choices": {
                "type": "array",
                "items": {"type": "string"},
                "description": "Labels of buttons under the text. A press comes back as text.",
            },
        },
        "required": ["action"],
    },
)


def speaks_by_tool(policy: RunPolicy, reply_policy: ReplyPolicy) -> bool:
    """Whether only `message` calls reach the chat. With the tool denied, replies are automatic."""
    return reply_policy.message_tool_only and is_offered(MESSAGE_TOOL.name, policy)


def message_from(arguments: Mapping[str, Any], turn: Turn) -> tuple[str, tuple[Media, ...]]:
    """The text and the media that a call asks to send."""
    text, names = arguments.get("text") or "", arguments.get("media") or []
    if arguments.get("action") != "send":
        raise ToolError('`action` must be "send".')
    if not isinstance(text, str) or not (text.strip() or names):
        raise ToolError("Give `text` as a string, or `media`, or both.")
    return well_formed(text), _attachments(names if isinstance(names, list) else [names], turn)


def _attachments(names: Sequence[object], turn: Turn) -> tuple[Media, ...]:
    """Names are only ever looked up among the session's own files, never opened or fetched."""
    known = {
        name: media
        for entry in turn.context
        for media in entry.media
        for name in (media.name, media.file, str(turn.files.path(media)))
        if name
    }
    for name in names:
        if not isinstance(name, str) or name not in known:
            raise ToolError(f"Nothing was sent: {name!r} is no attachment of this conversation.")
    return tuple(dict.fromkeys(known[str(name)] for name in names))
