"""How each kind of record is stored. Only fields that are no plain column are named here."""

import json
from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any, NamedTuple

from pydantic_core import to_json

from openclaw_store.clock import day_of
from openclaw_store.config.policy import NO_OVERRIDES, Overrides
from openclaw_store.store.mapper import NOT_STORED, Field, Mapper, Row
from openclaw_store.values.access import AccessDecision
from openclaw_store.values.calls import ModelCall, Prompt
from openclaw_store.values.cursor import Cursor
from openclaw_store.values.delivery import Delivery
from openclaw_store.values.inbound import (
    Attachment,
    Choice,
    InboundMessage,
    Media,
    Route,
    well_formed,
)
from openclaw_store.values.pairing import Pairing
from openclaw_store.values.schedule import Schedule
from openclaw_store.values.session import (
    Message,
    Overflow,
    Run,
    SenderDay,
    SenderSpending,
    Session,
    Spending,
    Transition,
)
from openclaw_store.values.staff import Approval, Audit, Block, Dismissal, OwnerChat
from openclaw_store.values.transcript import Download, Entry, ToolCall, Usage

USAGE_COLUMNS = {name: name if name == "cost" else f"{name}_tokens" for name in Usage._fields}


def _json(value: object) -> str:
    return to_json(value).decode()


def _foreign_json(value: object) -> str:
    """Slower, for what a model or a tool made: its strings may hold lone surrogates."""
    return well_formed(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def _as_json(
    name: str, dump: Callable[[Any], str], load: Callable[[Any], Any], usual: object = None
) -> Field:
    """A field as JSON in the column of its name, which is NULL for the `usual` value."""
    get = attrgetter(name)
    return Field(
        lambda row: usual if row[name] is None else load(json.loads(row[name])),
        {name: lambda record: None if (value := get(record)) == usual else dump(value)},
    )


def _objects(name: str, kind: Callable[..., NamedTuple]) -> Field:
    return _as_json(
        name,
        lambda records: _foreign_json([record._asdict() for record in records]),
        lambda items: tuple(kind(**item) for item in items),
        usual=(),
    )


def _sparse(record: NamedTuple) -> dict[str, Any]:
    """The fields that differ from their defaults."""
    defaults = record._field_defaults
    return {k: v for k, v in zip(record._fields, record, strict=True) if v != defaults[k]}


def _filled(kind: Callable[..., Any], sparse: Mapping[str, Any]) -> Any:
    return kind(**{k: tuple(v) if isinstance(v, list) else v for k, v in sparse.items()})


def _usage_in(row: Mapping[str, Any]) -> Usage | None:
    return None if row["input_tokens"] is None else Usage(*map(row.get, USAGE_COLUMNS.values()))  # type: ignore[arg-type]


def _usage_part(name: str) -> Callable[[Any], Any]:
    get = attrgetter(f"usage.{name}")
    return lambda record: record.usage and get(record)


def _chat_of(field: str) -> dict[str, str]:
    return {name: f"{field}.{name}" for name in Route._fields}


_ROUTE = Field(lambda row: Route(*(row[name] for name in Route._fields)), _chat_of("route"))
_USAGE = Field(_usage_in, {column: f"usage.{name}" for name, column in USAGE_COLUMNS.items()})
_ANY_USAGE = Field(_usage_in, {column: _usage_part(name) for name, column in USAGE_COLUMNS.items()})
_ORIGIN = Field(
    lambda row: InboundMessage.model_validate_json(row["origin"]),
    {"origin": lambda record: record.origin.model_dump_json(exclude_defaults=True)},
)
_ORIGIN_AND_PARTS = _ORIGIN._replace(
    columns={**_ORIGIN.columns, **_chat_of("origin"), "sender_id": "origin.sender_id"}
)

SESSIONS = Mapper(
    "sessions",
    Session,
    overrides=_as_json(
        "overrides", lambda o: _json(_sparse(o)), lambda o: _filled(Overrides, o), NO_OVERRIDES
    ),
    last_usage=_as_json("last_usage", _json, Usage._make),
    total_usage=_as_json("total_usage", _json, Usage._make),
    **dict.fromkeys(("run", "messages", "approvals", "context"), NOT_STORED),
)
RUNS = Mapper("runs", Run, route=_ROUTE, usage=_USAGE)
ENTRIES = Mapper(
    "transcript",
    Entry,
    usage=_ANY_USAGE,
    tool_calls=_objects("tool_calls", ToolCall),
    media=_objects("media", Media),
    downloads=_as_json(
        "downloads",
        _json,
        lambda items: tuple(
            Download(c, a, Attachment(**file), *more) for c, a, file, *more in items
        ),
        usual=(),
    ),
    repeated=_as_json("repeated", _json, lambda spans: tuple(map(tuple, spans)), usual=()),
    replay=_as_json("replay", _foreign_json, lambda data: data),
)
DELIVERIES = Mapper(
    "outbox",
    Delivery,
    route=_ROUTE,
    media=_as_json("media", lambda m: _foreign_json(m._asdict()), lambda m: Media(**m)),
    choices=_objects("choices", Choice),
)
TRANSITIONS = Mapper("transitions", Transition)
SCHEDULES = Mapper("schedules", Schedule, origin=_ORIGIN_AND_PARTS)
APPROVALS = Mapper(
    "approvals",
    Approval,
    origin=_ORIGIN_AND_PARTS,
    access=_as_json("access", lambda a: _json(_sparse(a)), lambda a: _filled(AccessDecision, a)),
)
AUDIT = Mapper("audit", Audit)
BLOCKS = Mapper("blocks", Block)
DISMISSALS = Mapper("dismissals", Dismissal)
OWNER_CHATS = Mapper("owner_chats", OwnerChat, origin=_ORIGIN)
CURSORS = Mapper("cursors", Cursor)
PAIRINGS = Mapper("pairings", Pairing)
PROMPTS = Mapper("prompts", Prompt)
MODEL_CALLS = Mapper(
    "model_calls",
    ModelCall,
    usage=_ANY_USAGE,
    system=Field(None, {"system_hash": lambda c: c.system and c.system.hash}),
    tools=Field(None, {"tools_hash": lambda c: c.tools and c.tools.hash}),
)

_ONE_CALL = Field(None, {"day": lambda spent: day_of(spent.at), "calls": lambda _: 1})
USAGE = Mapper("usage", Spending, at=_ONE_CALL, usage=_USAGE)
USAGE_TOTALS = Mapper("usage_totals", Spending, at=_ONE_CALL, session_key=NOT_STORED, usage=_USAGE)
USAGE_BY_SENDER = Mapper(
    "usage_by_sender",
    SenderSpending,
    key=Field(
        lambda row: SenderDay(*(row[name] for name in SenderDay._fields)),
        {name: f"key.{name}" for name in SenderDay._fields},
    ),
    usage=_USAGE,
)


_INBOUND_COLUMNS = {name: name for name in (*Route._fields, "chat_type")} | {"id": "platform_id"}
_NOT_IN_PAYLOAD = {*_INBOUND_COLUMNS, "text"}
_EXTRAS: Mapping[str, Callable[[Any], Any]] = {
    "overflow": lambda stored: Overflow(stored[0], tuple(stored[1])),
    "call": ToolCall._make,
    "parent_key": str,
    "billed_to": str,
    "owed": bool,
    "held": bool,
    "answered_in": int,
}
"""The fields of a message that are seldom set, and how to read each from its payload."""


def _payload(message: Message) -> str | None:
    """All that has no column, leaving out what is usual."""
    if not message.has_text:
        return None
    text = message.inbound.text
    payload = message.inbound.model_dump(exclude=_NOT_IN_PAYLOAD, exclude_defaults=True)
    payload["standing"] = _sparse(message.access)
    if message.command_text != text:
        payload["command_text"] = message.command_text
    if message.words != text:
        payload["words"] = message.words
    if message.overrides != NO_OVERRIDES:
        payload["overrides"] = _sparse(message.overrides)
    for name in _EXTRAS:
        if value := getattr(message, name):
            payload[name] = value
    return _json(payload)


class _MessageMapper(Mapper[Message]):
    """Several fields share the `payload` column, which is parsed once."""

    def decode(self, row: Row) -> Message:
        named = self.named(row)
        text, payload = named["text"] or "", json.loads(named["payload"] or "{}")
        payload.update((name, named[column]) for name, column in _INBOUND_COLUMNS.items())
        return Message(
            **self.plain_fields(named),
            **{name: load(payload.pop(name)) for name, load in _EXTRAS.items() if name in payload},
            access=_filled(AccessDecision, payload.pop("standing", {})),
            overrides=_filled(Overrides, payload.pop("overrides", {})),
            command_text=payload.pop("command_text", text),
            words=payload.pop("words", text),
            has_text=named["payload"] is not None,
            inbound=InboundMessage(text=text, **payload),
        )


def _sender_name(message: Message) -> str | None:
    sender = message.inbound.sender
    return (sender.name or sender.username) if sender else None


MESSAGES = _MessageMapper(
    "messages",
    Message,
    **dict.fromkeys(
        ("access", "overrides", "command_text", "words", "has_text", *_EXTRAS), NOT_STORED
    ),
    inbound=Field(
        None,
        {
            **{column: f"inbound.{name}" for name, column in _INBOUND_COLUMNS.items()},
            "sender_id": "inbound.sender_id",
            "sender_name": _sender_name,
            "text": lambda message: message.inbound.text if message.has_text else None,
            "payload": _payload,
        },
    ),
)
