"""A session's rows as things to read: the transcript, and what is kept out of it."""

import heapq
import json
from collections.abc import Iterator
from operator import attrgetter
from typing import Literal, NamedTuple

from openclaw_service.client import Json
from openclaw_service.terminal import excerpt
from openclaw_service.tui.session import WAITING, Session, is_own
from openclaw_store.values.inbound import LOCAL
from openclaw_store.values.transcript import DOCUMENTS

Kind = Literal["person", "agent", "tool", "gateway", "failure", "waiting", "divider"]

_UNREMARKABLE = ("running", "answered", "command", "context")
_STEERING = "steering: joins this answer at its next step"
_PLANS = {
    "steer": _STEERING,
    "steer-backlog": f"{_STEERING}, then has its own turn",
    "collect": "queued: answered next, together with what follows",
    "interrupt": "interrupting",
}


class Item(NamedTuple):
    key: str
    kind: Kind
    speaker: str
    text: str = ""
    at: str = ""
    remark: str = ""


def said(session: Session) -> list[Item]:
    """In the order of time. At one instant, a command comes before its acknowledgement."""
    lists = _untaken(session), _transcript(session), _asides(session)
    since = session.complete_from
    # Unlike a sort, a merge keeps each list's own order if the clock was set back.
    return [item for item in heapq.merge(*lists, key=attrgetter("at")) if item.at >= since]


def waiting(session: Session) -> list[Item]:
    return [
        Item(f"queue {row['id']}", "waiting", name_of(row), row["text"] or "", remark=_plan(row))
        for row in session.waiting
    ]


def name_of(message: Json) -> str:
    if message.get("kind", "chat") not in ("chat", "compact"):
        return "Internal turn"
    if is_own(message):
        return "You"
    name = message["sender_name"] or message["sender_id"] or "Someone"
    return f"{name} ({message['channel']})"


def _plan(row: Json) -> str:
    if row["status"] == "debouncing":
        return "held briefly, in case more follows"
    return _PLANS.get(row["mode"], "queued: has its own turn")


def _outcome(message: Json) -> str:
    if message["status"] in _UNREMARKABLE:
        return ""
    return ": ".join(filter(None, (message["status"], excerpt(message["reason"]))))


def _untaken(session: Session) -> Iterator[Item]:
    """Commands, and messages that got no turn."""
    runs = {entry["run_id"] for entry in session.entries.all if entry["role"] == "user"} - {None}
    for message in session.messages.all:
        is_elsewhere = message["status"] in (*WAITING, "running", "answered", "silent")
        is_taken = message["run_id"] in runs and message["status"] != "context"
        if not (is_elsewhere or is_taken or message["kind"] == "upkeep"):
            text, at = message["text"] or "(its text is not kept)", message["received_at"]
            key = f"message {message['id']}"
            yield Item(key, "person", name_of(message), text, at, _outcome(message))


def _transcript(session: Session) -> Iterator[Item]:
    messages = [message for message in session.messages.all if message["status"] != "context"]
    sources = {(message["run_id"], message["sender_id"]): message for message in messages}
    begun: set[int | None] = set()
    session_id = None
    for entry in session.entries.all:
        key, at = f"entry {entry['id']}", entry["created_at"]
        if session_id not in (None, entry["session_id"]):
            yield Item(f"reset {entry['id']}", "divider", "new session", at=at)
        session_id = entry["session_id"]
        item = Item(key, "agent", entry["author"] or "Agent", _with_files(entry), at)
        if entry["role"] == "user":
            source = sources.get((entry["run_id"], entry["sender_id"]))
            remarks = ["steered" * (entry["run_id"] in begun), _outcome(source) if source else ""]
            name = name_of(source) if source else entry["sender_id"] or entry["author"] or "You"
            yield item._replace(
                kind="person", speaker=name, remark=", ".join(filter(None, remarks))
            )
        else:
            yield from _not_from_a_person(entry, item)
        begun.add(entry["run_id"])


def _not_from_a_person(entry: Json, item: Item) -> Iterator[Item]:
    if entry["role"] == "summary":
        yield item._replace(kind="gateway", speaker="Summary of the conversation so far")
    elif entry["role"] == "tool":
        verb = "failed" if entry["is_error"] else "returned"
        yield _tool_line(item, "result", f"{entry['tool_name']} {verb}: {item.text}")
    elif item.text:
        yield item
    for number, call in enumerate(json.loads(entry["tool_calls"] or "[]")):
        yield _tool_line(item, f"call {number}", f"→ {call['name']} {call['arguments']}")


def _tool_line(item: Item, part: str, text: str) -> Item:
    return Item(f"{item.key} {part}", "tool", "", excerpt(text), item.at)


def _with_files(entry: Json) -> str:
    files = (f"[file: {m.get('name') or m['file']}]" for m in json.loads(entry["media"] or "[]"))
    words = entry["content"].partition(DOCUMENTS)[0] if entry["media"] else entry["content"]
    is_only_paths = entry["media"] and words.startswith("[media attached")
    return "\n".join(filter(None, ("" if is_only_paths else words, *files)))


def _asides(session: Session) -> Iterator[Item]:
    """Replies that the transcript does not hold, and those that did not arrive."""
    for reply in session.replies.all:
        key, at = f"reply {reply['id']}", reply["created_at"]
        where = "" if reply["channel"] == LOCAL else f"to {reply['channel']}"
        if reply["status"] == "failed":
            text = f"Reply {reply['id']} was not delivered: {reply['error']}"
            yield Item(key, "failure", "Gateway", text, at, where)
        elif reply["kind"] in ("command", "notice"):
            kind: Kind = "failure" if reply["kind"] == "notice" else "gateway"
            yield Item(key, kind, "Gateway", reply["text"], at, where)
