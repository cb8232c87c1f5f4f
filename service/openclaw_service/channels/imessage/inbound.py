"""Turns a row of the Messages database, as `imsg` prints it, into an `InboundMessage`."""

from collections import deque
from typing import Any

from pydantic import AwareDatetime, BaseModel

from openclaw_service.channels.conversions import millis
from openclaw_service.channels.events import described, listed, texts_of
from openclaw_store import Attachment, InboundMessage, Quote, Sender
from openclaw_store.clock import SECOND, Millis

_FILE_PLACEHOLDER = "\ufffc"
_LINK_PREVIEW = ".pluginPayloadAttachment"
_VOICE_NOTE = "Audio Message.caf"
_REMEMBERED = 100


class RowFile(BaseModel):
    original_path: str = ""
    transfer_name: str = ""
    mime_type: str = ""
    total_bytes: int | None = None


class Row(BaseModel):
    id: int
    guid: str
    created_at: AwareDatetime
    chat_id: int = 0
    """Zero until Messages has put the row in a chat."""
    chat_guid: str = ""
    chat_name: str = ""
    is_group: bool = False
    participants: list[str] = []
    """Everyone but us."""
    sender: str = ""
    sender_name: str | None = None
    destination_caller_id: str | None = None
    is_from_me: bool = False
    is_reaction: bool = False
    text: str = ""
    attachments: list[RowFile] = []
    poll: dict[str, Any] | None = None
    thread_originator_guid: str | None = None
    reply_to_guid: str | None = None
    reply_to_text: str | None = None
    reply_to_sender: str | None = None

    @property
    def sent_at(self) -> Millis:
        return millis(self.created_at)


class Echoes:
    """In a chat with its own address, all that the Mac sends comes back as received."""

    def __init__(self) -> None:
        self._sent: deque[Row] = deque(maxlen=_REMEMBERED)

    def is_ours(self, row: Row) -> bool:
        """Ask about every row, in order."""
        if row.is_from_me:
            self._sent.append(row)
            return True
        if row.destination_caller_id:
            return row.sender.lower() == row.destination_caller_id.lower()
        # The row does not say who we are, but nobody types our words back within a second.
        return not row.is_group and any(
            (sent.chat_id, sent.text) == (row.chat_id, row.text)
            and abs(sent.sent_at - row.sent_at) <= SECOND
            for sent in self._sent
        )


def translate(row: Row, account: str, with_files: bool, echoes: Echoes) -> InboundMessage | None:
    """None for our own messages, tapbacks, and notices such as a group's new name."""
    from_self = echoes.is_ours(row)
    if row.is_from_me or row.is_reaction or not row.chat_id or not row.sender:
        return None
    files = [file for file in row.attachments if not file.transfer_name.endswith(_LINK_PREVIEW)]
    text = row.text.replace(_FILE_PLACEHOLDER, "")
    match row.poll:
        case {"kind": "created", "options": [*options], **poll}:
            text = listed(described("Poll", poll.get("question")), texts_of(options))
    if not text and not files:
        return None
    if not with_files:
        text = text or " ".join(described("File", f.transfer_name, f.mime_type) for f in files)
    return InboundMessage(
        channel="imessage",
        account=account,
        conversation=str(row.chat_id) if row.is_group else row.chat_guid,
        chat_type="group" if row.is_group else "direct",
        subject=row.chat_name or None if row.is_group else None,
        id=row.guid,
        sender=Sender(id=row.sender, name=row.sender_name),
        sent_at=row.sent_at,
        text=text,
        mentioned=_answers_us(row) or None,  # imsg does not report mentions
        from_self=from_self,
        attachments=tuple(map(_attachment, files)) if with_files else (),
        reply_to=_reply_target(row),
    )


def _answers_us(row: Row) -> bool:
    # Not `reply_to_guid`, which Messages can also set on a message that merely follows another.
    is_reply = row.thread_originator_guid is not None and row.reply_to_text is not None
    return is_reply and row.is_group and row.reply_to_sender not in row.participants


def _reply_target(row: Row) -> Quote | None:
    if not (target := row.thread_originator_guid or row.reply_to_guid):
        return None
    author = Sender(id=row.reply_to_sender) if row.reply_to_sender else None
    return Quote(id=target, text=row.reply_to_text or "", sender=author)


def _attachment(file: RowFile) -> Attachment:
    is_voice = file.transfer_name == _VOICE_NOTE
    return Attachment(
        ref=file.original_path,
        mime=file.mime_type or ("audio/x-caf" if is_voice else "application/octet-stream"),
        name=file.transfer_name or None,
        size=file.total_bytes,
        voice=is_voice,
    )
