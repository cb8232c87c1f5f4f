"""Turns a Matrix event into an `InboundMessage`."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote

from openclaw_service.channels.events import described, listed, texts_of
from openclaw_service.channels.html_text import as_markdown, has_meaningful_formatting, parse_html
from openclaw_service.channels.matrix.events import MatrixContent, MatrixEvent, MatrixRoom
from openclaw_store import Attachment, InboundMessage, Quote, Sender

_PILL = re.compile(r"https://matrix\.to/#/((?:@|%40)[^\"'\s?)]+)")
_REPLY_FALLBACK = re.compile(r"\A> (?:\* )?<@.*\n(?:>.*\n)*\n")
_POLLS = ("m.poll.start", "org.matrix.msc3381.poll.start")
_USUAL_MIMES = {"m.image": "image/jpeg", "m.video": "video/mp4", "m.audio": "audio/ogg"}


class MatrixMessage(NamedTuple):
    """An event that someone wrote, with its content read."""

    event: MatrixEvent
    content: MatrixContent

    @property
    def references(self) -> set[str]:
        """The events that `translate` wants to see: the one replied to, edited or threaded on."""
        relation = self.content.relation
        return {target for target in (relation.event_id, relation.answered) if target}


def read_post(event: MatrixEvent) -> MatrixMessage | None:
    if event.type not in ("m.room.message", "m.sticker", *_POLLS):
        return None
    return MatrixMessage(event, MatrixContent.model_validate(event.content))


def translate(
    post: MatrixMessage,
    related: Mapping[str, MatrixMessage],
    room: MatrixRoom,
    me: str,
    account: str,
) -> InboundMessage | None:
    event, content = post
    original = post
    if edited := content.relation.target("m.replace"):
        original = related.get(edited, post)
        # Servers pass on an edit from anyone. It counts only if it is the author's.
        if original is post or original.event.sender != event.sender or not content.new_content:
            return None
        content = content.new_content
    text, attachments = _text(event, content), _attachments(content)
    if not text and not attachments:
        return None
    relation = original.content.relation
    thread = relation.target("m.thread")
    reply_to = _quote(relation.answered, related, room)
    named = _named(content, me)
    answers_us = bool(reply_to and reply_to.sender and reply_to.sender.id == me)
    return InboundMessage(
        channel="matrix",
        account=account,
        bot_id=me,
        conversation=room.id,
        chat_type="direct" if room.is_private_to(me, event.sender) else "channel",
        subject=room.name,
        thread=thread,
        id=original.event.event_id,
        edited=original is not post,
        sender=_sender(post, room),
        sent_at=event.origin_server_ts,
        text=text,
        body_for_commands=_without_us(text, me, room) if me in named else None,
        mentioned=me in named or answers_us,
        mentions_others=bool(named - {me}),
        attachments=attachments,
        reply_to=reply_to,
        thread_starter=_quote(thread, related, room),
    )


def _sender(post: MatrixMessage, room: MatrixRoom) -> Sender:
    user = post.event.sender
    # Matrix marks no accounts as bots. Bots send notices, so that they never answer each other.
    return Sender(id=user, name=room.members.get(user), is_bot=post.content.msgtype == "m.notice")


def _quote(
    event_id: str | None, related: Mapping[str, MatrixMessage], room: MatrixRoom
) -> Quote | None:
    if event_id is None:
        return None
    if (post := related.get(event_id)) is None:
        return Quote(id=event_id)
    # A streamed reply began as a draft, so it is the latest edit that people see and answer.
    return Quote(
        text=str(post.event.latest_body or _text(*post)),
        id=event_id,
        sender=_sender(post, room),
        sent_at=post.event.origin_server_ts,
        attachments=_attachments(post.content),
    )


def _named(content: MatrixContent, me: str) -> set[str]:
    """The users that a message mentions, by list, by pill or, for us, by typing the id."""
    typed = {me} if re.search(_id_pattern(me), content.body) else set()
    if content.mentions is not None:
        return typed | set(content.mentioned)
    html = content.formatted_body.rpartition("</mx-reply>")[2]
    return typed | set(map(unquote, _PILL.findall(html)))


def _id_pattern(user: str) -> str:
    return rf"(?<!<){re.escape(user)}(?![\w-]|\.\w)"


def _without_us(text: str, me: str, room: MatrixRoom) -> str:
    """A pill leaves the display name in the plain text, usually as `Name: `."""
    name = re.escape(room.members.get(me) or me)
    return re.sub(rf"(?:{_id_pattern(me)}|(?<!\S)@?{name}(?!\w))[:,]?", "", text).strip()


def _text(event: MatrixEvent, content: MatrixContent) -> str:
    if event.type == "m.sticker":
        return described("Sticker", content.body) if content.url else ""
    match content.poll:  # its copy as plain text is optional, and may lack the answers
        case {"question": {"org.matrix.msc1767.text": question}, "answers": [*answers]}:
            return listed(described("Poll", question), texts_of(answers, "org.matrix.msc1767.text"))
    if event.type in _POLLS:
        return described("Poll", content.body) if content.body else ""
    if content.geo_uri:
        return described("Location", content.body, content.geo_uri)
    if content.url and content.filename in (None, content.body):
        return ""  # the body is the file's name, not a caption
    if content.formatted_body and (markdown := _formatted(content.formatted_body)):
        return markdown
    return _REPLY_FALLBACK.sub("", content.body) if content.relation.in_reply_to else content.body


def _formatted(source: str) -> str | None:
    """The text as Markdown, if the plain body may lack something that it says."""
    if (html := parse_html(source.rpartition("</mx-reply>")[2])) is None:
        return None
    for link in html.select("a[href]"):
        if _PILL.match(str(link["href"])):
            link.unwrap()
    for spoiler in (spoilers := html.select("[data-mx-spoiler]")):
        spoiler.insert(0, "||")
        spoiler.append("||")
    return as_markdown(html) if spoilers or has_meaningful_formatting(html) else None


def _attachments(content: MatrixContent) -> tuple[Attachment, ...]:
    if not content.url:
        return ()
    mime = content.mime or _USUAL_MIMES.get(content.msgtype or "", "application/octet-stream")
    name, is_voice = content.filename or content.body, content.voice is not None
    return (Attachment(ref=content.url, mime=mime, name=name, size=content.size, voice=is_voice),)
