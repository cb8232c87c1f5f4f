"""Records to rows and back. Each pair of functions follows its table's column order."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from pydantic_core import to_json

from openclaw_store.clock import SECOND, Millis
from openclaw_store.config.policy import NO_OVERRIDES, Overrides
from openclaw_store.values.access import AccessDecision
from openclaw_store.values.delivery import Delivery
from openclaw_store.values.inbound import Attachment, InboundMessage, Media, Route, well_formed
from openclaw_store.values.session import Message, Overflow, Run, Session, Spending
from openclaw_store.values.transcript import Download, Entry, ToolCall, Usage

Row = Sequence[Any]

_IN_COLUMNS = {*Route._fields, "chat_type", "id", "text"}
_NO_USAGE = (None,) * len(Usage._fields)


def day_of(instant: Millis) -> str:
    return datetime.fromtimestamp(instant / SECOND, UTC).date().isoformat()


def session_row(session: Session) -> Row:
    return (
        *session[:9],
        None if session.overrides == NO_OVERRIDES else _json(_sparse(session.overrides)),
        *session[10:13],
        _json(session.last_usage),
        _json(session.total_usage),
    )


def session_from(row: Row) -> Session:
    return Session(*row)._replace(
        overrides=Overrides(**json.loads(row[9] or "{}")),
        aborted=bool(row[10]),
        last_usage=Usage(*json.loads(row[13])),
        total_usage=Usage(*json.loads(row[14])),
    )


def message_row(message: Message) -> Row:
    inbound, sender = message.inbound, message.inbound.sender
    return (
        message.id,
        message.session_key,
        message.kind,
        *inbound.route,
        inbound.chat_type,
        inbound.id,
        sender and sender.id,
        sender and (sender.name or sender.username),
        message.dedupe_key,
        message.received_at,
        message.status,
        message.reason,
        message.run_id,
        message.batch_id,
        message.mode,
        message.queued_at,
        message.due_at,
        *((inbound.text, _json(_payload(message))) if message.has_text else (None, None)),
    )


def _payload(message: Message) -> dict[str, Any]:
    """All that has no column, leaving out what is usual."""
    text = message.inbound.text
    payload = message.inbound.model_dump(exclude=_IN_COLUMNS, exclude_defaults=True)
    payload["standing"] = _sparse(message.access)
    if message.command_text != text:
        payload["command_text"] = message.command_text
    if message.words != text:
        payload["words"] = message.words
    if message.overrides != NO_OVERRIDES:
        payload["overrides"] = _sparse(message.overrides)
    if message.overflow:
        payload["overflow"] = message.overflow
    if message.parent_key:
        payload["parent_key"] = message.parent_key
    return payload


def message_from(row: Row) -> Message:
    number, session_key, kind, channel, account, conversation, thread, chat_type = row[:8]
    dedupe_key, received_at, status, reason, run_id, batch_id, mode, queued_at, due_at = row[11:20]
    text, payload = row[20] or "", json.loads(row[21] or "{}")
    access = AccessDecision(**payload.pop("standing", {}))
    overrides = Overrides(**payload.pop("overrides", {}))
    overflow = payload.pop("overflow", None)
    return Message(
        id=number,
        session_key=session_key,
        access=access._replace(hidden_quotes=tuple(access.hidden_quotes)),
        received_at=received_at,
        command_text=payload.pop("command_text", text),
        words=payload.pop("words", text),
        overrides=overrides._replace(unset=tuple(overrides.unset)),
        kind=kind,
        dedupe_key=dedupe_key,
        status=status,
        reason=reason,
        run_id=run_id,
        batch_id=batch_id,
        mode=mode,
        queued_at=queued_at,
        due_at=due_at,
        overflow=overflow and Overflow(overflow[0], tuple(overflow[1])),
        parent_key=payload.pop("parent_key", None),
        has_text=row[21] is not None,
        inbound=InboundMessage(
            channel=channel,
            account=account,
            conversation=conversation,
            thread=thread,
            chat_type=chat_type,
            id=row[8],
            text=text,
            **payload,
        ),
    )


def run_row(run: Run) -> Row:
    return (*run[:2], *run.route, *run[3:13], *run.usage, *run[14:])


def run_from(row: Row) -> Run:
    return Run._make(
        (*row[:2], Route(*row[2:6]), *row[6:16], Usage(*row[16:22]), bool(row[22]), *row[23:])
    )


def entry_row(entry: Entry) -> Row:
    downloads = [(*source, file.model_dump()) for *source, file in entry.downloads]
    return (
        entry.id,
        entry.session_key,
        entry.session_id,
        entry.run_id,
        entry.created_at,
        entry.role,
        entry.sender_id,
        entry.model,
        *(entry.usage or _NO_USAGE),
        entry.call_id,
        entry.tool_name,
        entry.is_error,
        entry.images_refused,
        entry.content,
        entry.prompt,
        entry.reasoning,
        entry.details,
        _objects(entry.tool_calls),
        _objects(entry.media),
        _json(downloads) if downloads else None,
        None if entry.replay is None else _foreign_json(entry.replay),
    )


def entry_from(row: Row) -> Entry:
    number, session_key, session_id, run_id, created_at, role, sender_id, model = row[:8]
    call_id, tool_name, is_error, images_refused, content, prompt, reasoning, details = row[14:22]
    tool_calls, media, downloads, replay = row[22:]
    return Entry(
        role=role,
        content=content,
        prompt=prompt,
        sender_id=sender_id,
        media=tuple(Media(**item) for item in _items(media)),
        images_refused=bool(images_refused),
        downloads=tuple(
            Download(channel, account, Attachment(**file))
            for channel, account, file in _items(downloads)
        ),
        reasoning=reasoning,
        tool_calls=tuple(ToolCall(**call) for call in _items(tool_calls)),
        model=model,
        usage=None if row[8] is None else Usage(*row[8:14]),
        replay=replay and json.loads(replay),
        call_id=call_id,
        tool_name=tool_name,
        is_error=bool(is_error),
        details=details,
        id=number,
        session_key=session_key,
        session_id=session_id,
        run_id=run_id,
        created_at=created_at,
    )


def delivery_row(delivery: Delivery) -> Row:
    media = delivery.media and _foreign_json(delivery.media._asdict())
    return (*delivery[:2], *delivery.route, *delivery[3:-1], media)


def delivery_from(row: Row) -> Delivery:
    media = row[-1] and Media(**json.loads(row[-1]))
    return Delivery._make((*row[:2], Route(*row[2:6]), *row[6:-1], media))


def usage_row(spending: Spending) -> Row:
    at, agent_id, session_key, model, usage = spending
    return (day_of(at), agent_id, session_key, model, 1, *usage)


def usage_total_row(spending: Spending) -> Row:
    return (day_of(spending.at), spending.agent_id, spending.model, 1, *spending.usage)


def _json(value: object) -> str:
    return to_json(value).decode()


def _foreign_json(value: object) -> str:
    """Slower, for what a model or a tool made: its strings may hold lone surrogates."""
    return well_formed(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def _objects(records: Sequence[NamedTuple]) -> str | None:
    return _foreign_json([record._asdict() for record in records]) if records else None


def _items(array: str | None) -> Any:
    return json.loads(array) if array else ()


def _sparse(record: NamedTuple) -> dict[str, Any]:
    defaults = record._field_defaults
    return {k: v for k, v in zip(record._fields, record, strict=True) if v != defaults[k]}
