"""Who wrote a user's message. Older releases said so only in the text that the model was given."""

import json
import re
from contextlib import suppress
from typing import NamedTuple

from openclaw_service.importing.events import OldMessage
from openclaw_service.importing.files import text_in
from openclaw_store.inbound.framing import CURRENT_MARKER, HISTORY_MARKER
from openclaw_store.values.inbound import well_formed

OWN_CLIENTS = ("webchat", "internal", "heartbeat")
"""Channels in name only. Whoever wrote there ran the gateway."""

_BLOCK = re.compile(
    r"(?P<title>[^\n]{1,80}?) ?(?:\(untrusted[^\n]{0,40}\):|: ⟦openclaw:ctx⟧)\n"
    r"```json\n(?P<json>(?:(?!```).*\n)*+)```\n*"
)
_ENVELOPE = re.compile(
    r"\[(?P<channel>[A-Za-z]+) (?P<chat>[^\]\n]{0,300}?) ?\d{4}-\d\d-\d\d[ T][^\]\n]{0,40}\] ?"
)
_ID_IN_ENVELOPE = re.compile(r"(?:^| )id:(\d+)(?: |$)|^(\+\d+)(?: |$)")
_LABEL = re.compile(r"(?P<name>[^\n:]{1,100}) \((?P<id>[+\w@.:-]{1,100})\): ")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


class Speaker(NamedTuple):
    words: str
    """The message without what OpenClaw put around it."""
    id: str | None = None
    name: str | None = None
    channel: str | None = None
    account: str | None = None
    is_operator: bool = False
    """It was written in OpenClaw's own UI or terminal."""
    was_owner: bool = False
    is_recorded: bool = False
    """The sender was stored with the message, rather than read from its text."""


def speaker_of(message: OldMessage, *, in_group: bool) -> Speaker:
    known, in_text = message.provenance, _from_text(message.text, in_group)
    id = known.sender_id or message.sender_id
    channel = known.channel or known.plugin_id or message.source_channel
    channel = channel or (None if id else in_text.channel)
    if channel in OWN_CLIENTS or (known.sender_is_owner and not (id or channel or in_text.id)):
        return Speaker(in_text.words, is_operator=True)
    if not id:
        return in_text._replace(channel=channel)
    name = known.sender_name or message.sender_name
    # A release that records the sender stores the words as they were typed.
    words = in_text.words if _BLOCK.match(message.text) else message.text
    speaker = Speaker(words, id, name, channel, known.account_id)
    return speaker._replace(was_owner=known.sender_is_owner, is_recorded=True)


def _from_text(text: str, in_group: bool) -> Speaker:
    id = name = channel = ""
    start = 0
    while block := _BLOCK.match(text, start):
        start = block.end()
        if block["title"] in ("Conversation info", "Sender"):
            with suppress(ValueError, RecursionError):
                info = json.loads(block["json"])
                id = id or text_in(info, "sender_id") or text_in(info, "sender", "id")
                id = id or text_in(info, "id")
                name = name or text_in(info, "name") or text_in(info, "sender", "name")
                prefix, colon, _ = text_in(info, "chat_id").partition(":")
                channel = channel or (prefix if colon and prefix not in ("user", "room") else "")
    words = text[start:]
    if words.startswith(HISTORY_MARKER):
        words = words.rpartition(CURRENT_MARKER)[2].lstrip()
    if envelope := _ENVELOPE.match(words):
        words = words[envelope.end() :]
        if envelope["channel"].lower() not in _WEEKDAYS:
            channel = envelope["channel"].lower()
        if in_group and (label := _LABEL.match(words)):
            id, name, words = id or label["id"], name or label["name"], words[label.end() :]
        elif not in_group and (found := _ID_IN_ENVELOPE.search(envelope["chat"])):
            id = id or found[1] or found[2]
    found_id, found_name, found_channel = (well_formed(v) or None for v in (id, name, channel))
    return Speaker(words, found_id, found_name, found_channel)
