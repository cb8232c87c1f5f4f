"""Builds a model's request from entries, and a record of it from which it can be built again.

Each request begins with the one before it for as long as possible, since providers bill a
repeated start at a fraction of the price.
"""

import hashlib
import json
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from operator import attrgetter
from typing import Any

from pydantic_core import to_json

from openclaw_store.agent.history import History, restricted
from openclaw_store.agent.model import ModelRequest, ToolSpec
from openclaw_store.agent.sizes import shortened
from openclaw_store.config.policy import ModelSpec, ThinkingLevel
from openclaw_store.store.media import MediaFolder
from openclaw_store.values.calls import Prompt, RequestRecord
from openclaw_store.values.inbound import Media, well_formed
from openclaw_store.values.transcript import Entry

MAX_IMAGES = 20
MAX_IMAGE_BYTES = 15_000_000
"""For all the images of a request. In base64 that is 20 MB, the lowest of the providers' limits."""

_IMAGES_KEPT = 2
_FORMATS = frozenset({"image/jpeg", "image/png", "image/gif", "image/webp"})
_LONG_HISTORY = 20
_HISTORIES_KEPT = 32

_REMINDER = Entry("user", "[The chat has seen nothing of your reply yet. Write all of it now.]")

_RESTRICTIONS = ("images_refused", "withheld", "token_limit", "repeated")
_restrictions_of = attrgetter(*_RESTRICTIONS)
_UNRESTRICTED = _restrictions_of(Entry("user", ""))


class RequestBuilder:
    """Keeps the latest long histories and the latest tool list, which the next turn repeats."""

    def __init__(self) -> None:
        self._histories: dict[str, History] = {}
        self._tools: tuple[Sequence[ToolSpec], Prompt | None] = ((), None)

    def build(
        self,
        model: ModelSpec,
        system: str,
        entries: Sequence[Entry],
        tools: Sequence[ToolSpec],
        thinking: ThinkingLevel,
        images: Mapping[str, bytes],
        *,
        remind: bool = False,
    ) -> tuple[ModelRequest, RequestRecord]:
        """`entries` lie side by side in the context. `remind` asks again for an answer."""
        history = self._history(tuple(entries), frozenset(images))
        sent = history.entries
        notes = _notes(entries, history.restrictions)
        if images:
            notes["images"] = [n for n, media in enumerate(_media(entries)) if media.file in images]
        if remind:
            notes["remind"] = True
            sent.append(_REMINDER)
        record = RequestRecord(_prompt(system), self.tool_list(tools), to_json(notes).decode())
        return ModelRequest(model, system, sent, tools, thinking, images), record

    def tool_list(self, tools: Sequence[ToolSpec]) -> Prompt | None:
        if tools != self._tools[0]:
            listed = json.dumps([tool._asdict() for tool in tools], default=dict)
            self._tools = tools, _prompt(listed) if tools else None
        return self._tools[1]

    def _history(self, entries: tuple[Entry, ...], images: frozenset[str]) -> History:
        if len(entries) < _LONG_HISTORY:
            return History(images).extend(entries)
        key = entries[-1].session_key
        history = self._histories.pop(key, None)
        if not (history and history.leads_to(entries, images)):
            history = History(images)
        self._histories[key] = history
        if len(self._histories) > _HISTORIES_KEPT:
            del self._histories[next(iter(self._histories))]
        return history.extend(entries[len(history.stored) :])


def summary_request(
    model: ModelSpec,
    system: str,
    thinking: ThinkingLevel,
    entries: Sequence[Entry],
    *,
    entry_tokens: int,
    before: str,
    after: str,
) -> tuple[ModelRequest, RequestRecord]:
    """One message: `entries` as text of at most `entry_tokens` each, between two other texts."""
    before, after = well_formed(before), well_formed(after)
    notes = _notes(
        entries, [entry for entry in entries if _restrictions_of(entry) != _UNRESTRICTED]
    )
    notes |= {"entry_tokens": entry_tokens, "at": len(before)}
    record = RequestRecord(_prompt(system), None, to_json(notes).decode(), before + after)
    message = _as_one_message(entries, entry_tokens, before, after)
    return ModelRequest(model, system, [message], thinking=thinking), record


def rebuilt(
    notes: Mapping[str, Any], quoted: str | None, stored: Sequence[Entry]
) -> tuple[list[Entry], set[str], bool]:
    """A recorded request's entries and images, and whether all of it is still there.

    `stored` is what `notes` name, as it is now.
    """
    then = {number: restriction for number, *restriction in notes.get("restricted", ())}
    # Of the entries that are hidden now, the first to go are those that were hidden then.
    hidden = sorted((entry.hidden, entry.id) for entry in stored if entry.hidden)
    left_out = {number for _, number in hidden[: max(len(stored) - notes.get("n", 0), 0)]}
    entries = [
        entry._replace(**dict(zip(_RESTRICTIONS, then.get(entry.id, _UNRESTRICTED), strict=True)))
        for entry in stored
        if entry.id not in left_out
    ]
    is_whole = _characters(entries) == notes["chars"]
    if at := notes.get("at"):
        text = quoted or ""
        message = _as_one_message(entries, notes["entry_tokens"], text[:at], text[at:])
        return [message], set(), is_whole and quoted is not None
    shown = notes.get("images", ())
    images = {media.file for n, media in enumerate(_media(entries)) if n in shown}
    reminder = [_REMINDER] if notes.get("remind") else []
    return History(images).extend(entries).entries + reminder, images, is_whole


def as_paragraph(entry: Entry) -> str:
    """An entry as a summariser reads it."""
    entry = restricted(entry)
    label = f"result of {entry.tool_name}" if entry.role == "tool" else entry.role
    calls = (f"\n(calls {call.name} with {call.arguments})" for call in entry.tool_calls)
    return f"{label}: {entry.model_text}{''.join(calls)}"


async def images_to_send(entries: Sequence[Entry], files: MediaFolder) -> dict[str, bytes]:
    """Content by file name. Images add up to the limits; then all but the latest go at once.

    Dropping the oldest for each new one would change the start of every request.
    """
    sizes: dict[Media, int] = {}
    for entry in showing([entry for entry in entries if entry.media]):
        new: dict[Media, int] = {}
        for media in entry.media:
            with suppress(OSError):  # a missing file gets a placeholder
                if media.mime in _FORMATS:
                    new[media] = files.path(media).stat().st_size
        if _are_too_many(sizes := sizes | new):
            sizes = dict(list(sizes.items())[-len(new) - _IMAGES_KEPT :])
        while _are_too_many(sizes):
            del sizes[next(iter(sizes))]
    images = {}
    for media, size in sizes.items():
        with suppress(OSError):
            if size:
                images[media.file] = (await files.read(media)).content
    return images


def showing(entries: Sequence[Entry], images: Container[str] | None = None) -> list[Entry]:
    """The entries that put any of `images` in a request, or that may put any file there."""
    return [
        entry
        for entry in entries
        if entry.role == "user"
        and not (entry.images_refused or entry.withheld)
        and any(images is None or media.file in images for media in entry.media)
    ]


@lru_cache(maxsize=32)
def _prompt(text: str) -> Prompt:
    text = well_formed(text)
    digest = hashlib.blake2b(text.encode(), digest_size=8).digest()
    return Prompt(int.from_bytes(digest, signed=True), text)


def _are_too_many(sizes: Mapping[Media, int]) -> bool:
    return len(sizes) > MAX_IMAGES or sum(sizes.values()) > MAX_IMAGE_BYTES


def _notes(entries: Sequence[Entry], restrictions: Sequence[Entry]) -> dict[str, Any]:
    """Which entries these are, and what is kept back of some, since that can change later."""
    notes: dict[str, Any] = {}
    if entries and entries[0].role == "summary":  # It leads, though its id may be higher.
        notes["summary"] = entries[0].id
    if len(entries) > len(notes):
        notes |= {"from": entries[len(notes)].id, "to": entries[-1].id, "n": len(entries)}
    notes["chars"] = _characters(entries)
    if restrictions:
        notes["restricted"] = [(entry.id, *_restrictions_of(entry)) for entry in restrictions]
    return notes


def _characters(entries: Sequence[Entry]) -> int:
    """A different number later shows that some have been removed or trimmed."""
    prompts = filter(None, map(attrgetter("prompt"), entries))
    return sum(map(len, map(attrgetter("content"), entries))) + sum(map(len, prompts))


def _media(entries: Sequence[Entry]) -> list[Media]:
    return [media for entry in entries for media in entry.media]


def _as_one_message(entries: Sequence[Entry], tokens: int, before: str, after: str) -> Entry:
    paragraphs = (shortened(as_paragraph(entry), tokens) for entry in entries)
    return Entry("user", "\n\n".join([before, *paragraphs, after]))
