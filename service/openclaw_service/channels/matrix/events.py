"""The parts of Matrix's events that we read, and what they tell about a room."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, Field

_LATEST_EDIT = "unsigned", "m.relations", "m.replace", "content", "m.new_content"
_BODY = AliasChoices("body", "org.matrix.msc1767.text", AliasPath("m.text", 0, "body"))
"""A poll has its question and answers, as text, under one of the last two."""


class MatrixEvent(BaseModel):
    type: str
    event_id: str
    sender: str
    origin_server_ts: int
    state_key: str | None = None
    content: dict[str, Any] = {}
    earlier_membership: object = Field(
        None, validation_alias=AliasPath("unsigned", "prev_content", "membership")
    )
    latest_body: object = Field(None, validation_alias=AliasPath(*_LATEST_EDIT, "body"))


class Timeline(BaseModel):
    """Of a room that we have joined."""

    events: list[object] = Field([], validation_alias=AliasPath("timeline", "events"))
    limited: bool = Field(False, validation_alias=AliasPath("timeline", "limited"))
    prev_batch: str | None = Field(None, validation_alias=AliasPath("timeline", "prev_batch"))


class Sync(BaseModel):
    next_batch: str
    joined: dict[str, Timeline] = Field({}, validation_alias=AliasPath("rooms", "join"))
    invited: dict[str, object] = Field({}, validation_alias=AliasPath("rooms", "invite"))
    left: dict[str, object] = Field({}, validation_alias=AliasPath("rooms", "leave"))


class Relation(BaseModel):
    rel_type: str | None = None
    event_id: str | None = None
    in_reply_to: str | None = Field(None, validation_alias=AliasPath("m.in_reply_to", "event_id"))
    is_falling_back: bool = False

    def target(self, rel_type: str) -> str | None:
        return self.event_id if self.rel_type == rel_type else None

    @property
    def answered(self) -> str | None:
        """In a thread, a reply that is only a fallback for older clients answers nothing."""
        return None if self.is_falling_back else self.in_reply_to


class MatrixContent(BaseModel):
    """Of a message, a sticker or a poll. A redacted one has none of these."""

    msgtype: str | None = None
    body: str = Field("", validation_alias=_BODY)
    formatted_body: str = ""
    url: str | None = None
    filename: str | None = None
    mime: str | None = Field(None, validation_alias=AliasPath("info", "mimetype"))
    size: int | None = Field(None, validation_alias=AliasPath("info", "size"))
    voice: object = Field(None, validation_alias="org.matrix.msc3245.voice")
    geo_uri: str | None = None
    mentions: object = Field(None, validation_alias="m.mentions")
    mentioned: list[str] = Field([], validation_alias=AliasPath("m.mentions", "user_ids"))
    poll: object = Field(None, validation_alias="org.matrix.msc3381.poll.start")
    relation: Relation = Field(Relation(), validation_alias="m.relates_to")
    new_content: "MatrixContent | None" = Field(None, validation_alias="m.new_content")


@dataclass
class MatrixRoom:
    id: str
    name: str | None = None
    invite_only: bool = True
    members: dict[str, str | None] = field(default_factory=dict)
    """The display name of each user who has joined or is invited."""

    def apply(self, event: MatrixEvent) -> None:
        if event.state_key is None:  # only the room's state, which the server authorises
            return
        if event.type == "m.room.name":
            self.name = _text(event.content.get("name"))
        elif event.type == "m.room.join_rules":
            self.invite_only = event.content.get("join_rule") == "invite"
        elif event.type == "m.room.member":
            self.members.pop(event.state_key, None)
            if event.content.get("membership") in ("join", "invite"):
                self.members[event.state_key] = _text(event.content.get("displayname"))

    def is_private_to(self, *users: str) -> bool:
        """Matrix has no direct chats of its own, only rooms that nobody else can enter."""
        return self.invite_only and all(member in users for member in self.members)


def since_invitation(events: list[MatrixEvent], user: str) -> list[MatrixEvent] | None:
    """If `user` joins in these events: those that were meant for it, without the room's past."""
    start = None
    for index, event in enumerate(events):
        if event.type != "m.room.member" or event.state_key != user:
            continue
        before, now = event.earlier_membership, event.content.get("membership")
        if now == "invite":
            start = index
        elif now == "join" and before != "join":
            return events[start if before == "invite" else index :]
    return None


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None
