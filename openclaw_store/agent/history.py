"""Turns whatever was stored into a history that every provider accepts."""

import re
from collections.abc import Container, Sequence

from openclaw_store.agent.sizes import shortened
from openclaw_store.values.transcript import Entry, ToolCall

_CALL_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]")
MAX_TOOL_NAME = 64

_OPENING = Entry("user", "[The conversation so far follows.]")
_GO_ON = Entry(
    "user",
    "[The text above has reached the chat. Write the rest of your reply, without repeating it.]",
)
_SUMMARY_LABEL = "[Summary of the earlier conversation, for context]"
_NO_RESULT = "No result was recorded for this call, so its outcome is unknown."
_WITHHELD = "[not shown: the model's provider refused this]"


def tool_name(name: str) -> str:
    """`name`, in the characters and the length that providers allow."""
    return _NOT_IN_NAMES.sub("-", name[:MAX_TOOL_NAME]) or "unnamed"


def with_usable_ids(calls: Sequence[ToolCall], taken: set[str]) -> tuple[ToolCall, ...]:
    """The calls, each with an id that is well formed and was not in `taken`, which gains it."""
    usable = []
    for call in calls:
        call_id, serial = call.id, len(taken)
        while call_id in taken or not _CALL_ID.fullmatch(call_id):
            call_id, serial = f"call_{serial}", serial + 1
        taken.add(call_id)
        usable.append(call if call_id == call.id else call._replace(id=call_id))
    return tuple(usable)


def restricted(entry: Entry) -> Entry:
    """`entry` without what its `withheld`, `repeated` and `token_limit` keep from a model."""
    if entry.withheld == "all":
        return Entry(entry.role, _WITHHELD, call_id=entry.call_id, tool_name=entry.tool_name)
    if entry.withheld == "replay":
        entry = entry._replace(replay=None, reasoning=None)
    if entry.repeated:
        text = whole = entry.model_text
        for start, end in entry.repeated:
            text = text.replace(whole[start:end], "[See below.]", 1)
        entry = entry._replace(prompt=text, repeated=())
    if entry.token_limit:
        entry = entry._replace(content=shortened(entry.model_text, entry.token_limit), prompt=None)
    return entry


class History:
    """Stored entries as `ModelRequest.entries` promises them.

    It can be extended, so that a turn repairs only the entries that are new.
    """

    def __init__(self, images: Container[str] = ()) -> None:
        """`images` names the files that are sent."""
        self.images = images
        self.stored: tuple[Entry, ...] = ()
        self.restrictions: list[Entry] = []
        """The stored entries of which a part is kept from the model."""
        self._entries: list[Entry] = []
        self._taken: set[str] = set()
        self._owed: dict[str | None, list[int]] = {}
        """The places of the results that are still stand-ins, by stored call id."""

    @property
    def entries(self) -> list[Entry]:
        entries = self._entries.copy()
        if not entries or entries[0].role != "user":
            entries.insert(0, _OPENING)
        if entries[-1].role == "assistant":
            entries.append(_GO_ON)
        return entries

    def leads_to(self, stored: tuple[Entry, ...], images: Container[str]) -> bool:
        """Whether extending it can give the history of `stored`."""
        return self.images == images and self.stored == stored[: len(self.stored)]

    def extend(self, stored: Sequence[Entry]) -> "History":
        self.stored += tuple(stored)
        for entry in stored:
            if entry.withheld or entry.token_limit or entry.images_refused or entry.repeated:
                self.restrictions.append(entry)
                entry = restricted(entry)
            self._add(entry)
        return self

    def _add(self, entry: Entry) -> None:
        entries = self._entries
        if entry.role == "tool":
            if places := self._owed.get(entry.call_id):
                place = places.pop(0)
                entries[place] = _as_result(entry, entries[place])
            return
        if entry.details is not None:
            entry = entry._replace(details=None)
        if entry.role == "summary":
            entries.append(Entry("user", f"{_SUMMARY_LABEL}\n{entry.content}"))
        elif entry.role == "user":
            plain = not entry.media and _says_something(entry)
            entries.append(entry if plain else _with_placeholders(entry, self.images))
        elif entry.tool_calls:
            self._add_calls(entry)
        elif _says_something(entry):
            entries.append(entry)

    def _add_calls(self, entry: Entry) -> None:
        """Append `entry` and a stand-in for each result."""
        entries = self._entries
        calls = tuple(
            call if (name := tool_name(call.name)) == call.name else call._replace(name=name)
            for call in with_usable_ids(entry.tool_calls, self._taken)
        )
        entries.append(entry if calls == entry.tool_calls else entry._replace(tool_calls=calls))
        places: dict[str | None, list[int]] = {}
        for stored, call in zip(entry.tool_calls, calls, strict=True):
            places.setdefault(stored.id, []).append(len(entries))
            entries.append(
                Entry("tool", _NO_RESULT, call_id=call.id, tool_name=call.name, is_error=True)
            )
        self._owed.update(places)


def _says_something(entry: Entry) -> bool:
    text = entry.model_text
    return bool(text) and not text.isspace()


def _as_result(entry: Entry, stand_in: Entry) -> Entry:
    if not _says_something(entry):
        entry = entry._replace(prompt="[no output]")
    same_call = entry.call_id == stand_in.call_id and entry.tool_name == stand_in.tool_name
    if same_call and entry.details is None and not entry.media:
        return entry
    return entry._replace(
        call_id=stand_in.call_id, tool_name=stand_in.tool_name, details=None, media=()
    )


def _with_placeholders(entry: Entry, images: Container[str]) -> Entry:
    """A user's entry with a line in place of each image that is not sent."""
    pictures = [media for media in entry.media if media.mime.startswith("image/")]
    sent = () if entry.images_refused else tuple(m for m in pictures if m.file in images)
    if len(sent) == len(pictures) and _says_something(entry):
        return entry
    note = (
        "[image not shown: the provider refused it]"
        if entry.images_refused
        else "[image not shown]"
    )
    lines = [entry.model_text, *[note] * (len(pictures) - len(sent))]
    return entry._replace(prompt="\n".join(lines).strip() or "[no text]", media=sent)
