"""Reading one session to find the rows that come from a person. Nothing here writes.

A session is read twice: all of it while the gateway works, and then, with the writer held, only
the rows that were still in use or have come since.
"""

import math
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from openclaw_store.clock import Millis
from openclaw_store.inbound.file_notes import OWN, without_files_of
from openclaw_store.inbound.prompt import overflow_line
from openclaw_store.maintenance.passages import GAP, Passages
from openclaw_store.maintenance.person import ErasedPerson, PromptCutter
from openclaw_store.maintenance.removals import Action, Removal
from openclaw_store.store import rows
from openclaw_store.store.conditions import IS_OPEN
from openclaw_store.values.inbound import Quote, Sender
from openclaw_store.values.session import Message
from openclaw_store.values.transcript import Entry

_QUOTES = ("reply_to", "forwarded", "thread_starter")
_BODIES = ("text", "body_for_agent", "body_for_commands", "command_body", "raw_body")
_OUR_FRAMING = re.compile(r"^\[.*\]$|<media: [^>]*>|\A/.*", re.MULTILINE)
"""Notes on files, and commands: everyone's read the same."""
_DELETABLE = "NOT (action = 'delete' AND status = 'pending')"
"""Of the outbox. A preview that is still to be deleted from the chat may show their words."""

_FIRST_IN_USE = {
    "messages": f"SELECT min(id) FROM messages WHERE session_key = ?1 AND {IS_OPEN}",
    "runs": "SELECT id FROM runs WHERE session_key = ?1 AND status = 'running'",
    "transcript": "SELECT min(id) FROM transcript WHERE run_id = "
    "(SELECT id FROM runs WHERE session_key = ?1 AND status = 'running')",
    "outbox": "SELECT min(id) FROM outbox WHERE session_key = ?1 AND status = 'pending'",
    "transitions": "SELECT max(id) FROM transitions WHERE session_key = ?1",
}

TurnId = int
"""A run's id. Imported entries have none, and go by the negated id of their turn's first."""


class SessionTracer:
    """Finds every row of a session that goes whole."""

    is_whole = True

    def __init__(self, key: str) -> None:
        self.key = key
        self.reached_model = True
        self.loses_summary = False
        self._settled_below: defaultdict[str, int] = defaultdict(int)
        """By table: below this id no row changes any more. The second reading starts there."""

    def trace(self, database: sqlite3.Connection) -> list[Removal]:
        self._database = database
        return list(self._removals())

    def note_what_is_settled(self, database: sqlite3.Connection) -> None:
        """Call it in the snapshot of the first reading."""
        for table, first_in_use in _FIRST_IN_USE.items():
            query = f"SELECT coalesce(({first_in_use}), (SELECT max(id) + 1 FROM {table}), 0)"
            [(self._settled_below[table],)] = database.execute(query, [self.key])

    def is_settled(self, removal: Removal) -> bool:
        """Whether the gateway is done with the row, so that it can be changed behind its back."""
        return removal.id < self._settled_below[removal.action.table]

    def _removals(self) -> Iterator[Removal]:
        yield from self._each(Action.BLANK_MESSAGE, "length(text)")
        yield from self._each(Action.DETACH_MESSAGE)
        yield from self._each(Action.DELETE_ENTRY, "length(content)")
        yield from self._each(Action.DELETE_REPLY, "length(text)", _DELETABLE)
        for action in (Action.DELETE_APPROVAL, Action.DELETE_SCHEDULE, Action.DELETE_TRANSITION):
            yield from self._each(action)
        yield from self._each(Action.DELETE_RUN)

    def _each(self, action: Action, size: str = "0", where: str = "1") -> Iterator[Removal]:
        found = self._select(f"id, coalesce({size}, 0)", action.table, where)
        return (Removal(action, *row) for row in found)

    def _select(self, columns: str, table: str, where: str = "1", *values: object) -> Iterator[Any]:
        query = f"SELECT {columns} FROM {table} WHERE session_key = ? AND id >= ? AND ({where})"
        start = self._settled_below[table]
        return self._database.execute(f"{query} ORDER BY id", [self.key, start, *values])


class PersonTracer(SessionTracer):
    """Finds a person's part of a shared session.

    That is their messages, the quotes and forwards of those, the turns that answered any of these,
    and the summaries since. Another's exchange stays, unless it repeats their text word for word.
    """

    is_whole = False

    def __init__(self, key: str, person: ErasedPerson, erased_ids: set[str]) -> None:
        """`erased_ids` gains the platform's ids of what goes, for the chat's other threads."""
        super().__init__(key)
        self.reached_model = False
        self._person = person
        self._erased_ids = erased_ids
        self._own: set[int] = set()
        self._schedules: set[int] = set()
        self._chats = {person.id}
        """Their direct chats. What anyone had the gateway say or do there was for them."""
        self._prompted: set[int | None] = set()
        """The runs of such turns."""
        self._delivered: set[tuple[str | None, str]] = set()
        """The author and text of what was said to them with no run."""
        self._overflow_lines: set[str] = set()
        self._senders: set[Sender] = set()
        self._forwards: defaultdict[TurnId | None, dict[int, Message]] = defaultdict(dict)
        self._passages = Passages()
        self._since: Millis | None = None
        """When they first wrote."""
        self._summaries_from = math.inf
        self._exposed: set[TurnId] = set()
        """The turns whose prompt held their words, if only as the chat's history."""
        self._theirs: set[TurnId] = set()
        """The turns that answered their words, or repeated them."""

    def _removals(self) -> Iterator[Removal]:
        person, sent_as = self._person, defaultdict[TurnId, list[str]](list)
        yield from self._own_schedules()
        yield from self._own_messages()
        for run_id, message_id, id in self._select(
            "run_id, message_id, platform_id", "outbox", "platform_id IS NOT NULL"
        ):
            if message_id in self._own:
                self._erased_ids.add(id)
            else:
                sent_as[run_id].append(id)
        columns = "id, lower(channel), sender_id, conversation, status, error, ended_at"
        runs = list(self._select(columns, "runs"))
        elsewhere = {id for id, channel, *_ in runs if channel != person.channel}
        running = {id for id, *_, status, _, _ in runs if status == "running"}
        yield from self._transcript(elsewhere, running, sent_as)

        gone = self._theirs | (running if self.reached_model else set())
        blanked = gone | self._exposed | self._runs_that_summarized()
        for id, channel, sender_id, chat, _, error, ended_at in runs:
            if id in blanked or self._repeats(error, ended_at):
                blanked.add(id)
                yield Removal(Action.BLANK_RUN, id)
            if (channel, sender_id) == person:
                yield Removal(Action.UNNAME_RUN, id)
            if self._is_their_chat(channel, chat):
                yield Removal(Action.UNROUTE_RUN, id)
        for id, run_id, *asker in self._select(
            "id, run_id, lower(channel), sender_id", "approvals"
        ):
            if run_id in gone or tuple(asker) == person:
                yield Removal(Action.DELETE_APPROVAL, id)
        columns = "id, run_id, message_id, text, created_at, channel, conversation"
        for id, run_id, message_id, text, at, *chat in self._select(columns, "outbox", _DELETABLE):
            is_theirs = run_id in gone or message_id in self._own or self._is_their_chat(*chat)
            if is_theirs or self._repeats(text, at):
                yield Removal(Action.DELETE_REPLY, id, len(text))
        yield from self._others_messages(blanked)

    def _note(self, text: str, at: Millis) -> None:
        self._passages.add(_OUR_FRAMING.sub("", text), at)
        self._since = at if self._since is None else min(at, self._since)

    def _repeats(self, text: str | None, at: Millis | None) -> bool:
        return bool(text and at and self._passages.cut(text, at) != text)

    def _is_their_chat(self, channel: str, conversation: str) -> bool:
        return channel.lower() == self._person.channel and conversation in self._chats

    def _own_schedules(self) -> Iterator[Removal]:
        theirs = "lower(channel) = ? AND ? IN (sender_id, conversation)"
        for id, text, at in self._select(
            "id, text, created_at", "schedules", theirs, *self._person
        ):
            self._schedules.add(id)
            self._note(text, at)
            yield Removal(Action.DELETE_SCHEDULE, id)

    def _own_messages(self) -> Iterator[Removal]:
        person, staff_answers = self._person, set[int]()
        direct = "lower(channel) = ? AND sender_id = ? AND chat_type = 'direct'"
        self._chats.update(
            id for (id,) in self._select("conversation", "messages", direct, *person)
        )
        likely = "sender_id = ? OR author IS NOT NULL OR instr(payload, '\"forwarded\"') "
        columns = f"sender_id, {rows.MESSAGES.column_list}"
        for sender_id, *row in self._select(
            columns, "messages", f"{likely} OR instr(payload, ?)", person.id, person.parameters[2]
        ):
            message = rows.MESSAGES.decode(row)
            inbound, forwarded = message.inbound, message.inbound.forwarded
            quotes = filter(None, (getattr(inbound, name) for name in _QUOTES))
            authors = (inbound.sender, *(quote.sender for quote in quotes))
            self._senders.update(s for s in authors if s and person.sent(inbound.channel, s))
            # A row with no text has its sender only in the column.
            wrote = (inbound.channel.lower(), sender_id) == person
            is_for_them = message.schedule_id in self._schedules or message.id in staff_answers
            is_to_them = message.author and self._is_their_chat(
                inbound.channel, inbound.conversation
            )
            if not (wrote or is_for_them or is_to_them):
                if not (forwarded and not forwarded.text and self._is_theirs(message, forwarded)):
                    continue
                self._forwards[message.run_id][message.id] = message
            self._own.add(message.id)
            staff_answers.update(filter(None, [message.answered_in]))
            self._overflow_lines.add(overflow_line(message.words))
            # The same announcement may have gone to others, so it is not their text.
            self._note("" if is_to_them else message.words, message.received_at)
            self._erased_ids.update(filter(None, [inbound.id]))
            if message.kind == "delivery":
                self._delivered.add((message.author, message.words))
            elif is_to_them:
                self._prompted.add(message.run_id)
            if message.run_id:
                (self._exposed if message.status == "context" else self._theirs).add(message.run_id)
            yield Removal(Action.BLANK_MESSAGE, message.id, len(inbound.text))
        self._cutter = PromptCutter(person, self._overflow_lines, self._senders)

    def _transcript(
        self, elsewhere: set[int], running: set[int], sent_as: dict[TurnId, list[str]]
    ) -> Iterator[Removal]:
        """`elsewhere` are the runs on other channels, where the same id is someone else."""
        output = defaultdict[TurnId, list[Removal]](list)
        scheduled = {f"schedule {id}" for id in self._schedules}
        marks: dict[TurnId, Entry] = {}
        with_others, own_entries, summaries = set[TurnId](), list[Removal](), list[Entry]()
        for turn, entry in self._turns():
            size = len(entry.content)
            is_prompt = entry.author in scheduled or (entry.author and turn in self._prompted)
            if is_prompt or (entry.author, entry.content) in self._delivered:
                self._theirs.add(turn)
            if turn in self._theirs or turn in self._exposed:  # The clock may have been set back.
                self._summaries_from = min(self._summaries_from, entry.id)
            if entry.role == "summary":
                summaries.append(entry._replace(content=""))
            elif entry.role != "user":
                output[turn].append(Removal(Action.DELETE_ENTRY, entry.id, size))
                marks[turn] = _mark_in_place_of(entry)
                if turn in self._theirs or self._output_repeats(entry):
                    self._theirs.add(turn)
                    self._erased_ids.update(sent_as.get(turn, ()))
            elif is_prompt or not (rest := self._rest_of(turn, entry, turn in elsewhere)):
                own_entries.append(Removal(Action.DELETE_ENTRY, entry.id, size))
            else:
                with_others.add(turn)
                if rest != entry:
                    yield Removal(Action.TRIM_ENTRY, entry.id, size, rest._replace(repeated=()))

        self.reached_model |= bool(self._theirs or self._exposed)
        for turn in self._theirs | (running if self.reached_model else set()):
            self._erased_ids.update(sent_as.get(turn, ()))
            if output[turn] and turn in with_others:
                yield output[turn].pop()._replace(action=Action.TRIM_ENTRY, rest=marks[turn])
            yield from output[turn]
        for summary in summaries:
            is_later = summary.id > self._summaries_from or summary.created_at >= (self._since or 0)
            if self.reached_model and is_later:
                self.loses_summary = True
                yield Removal(Action.DELETE_ENTRY, summary.id)
        yield from own_entries

    def _turns(self) -> Iterator[tuple[TurnId, Entry]]:
        turn, last_role = 0, "assistant"
        for row in self._select(rows.ENTRIES.column_list, "transcript"):
            entry = rows.ENTRIES.decode(row)
            if entry.run_id:
                turn = entry.run_id
            elif turn >= 0 or entry.author or (entry.role == "user" and last_role != "user"):
                turn = -entry.id
            yield turn, entry
            last_role = entry.role

    def _output_repeats(self, entry: Entry) -> bool:
        calls = (call.arguments for call in entry.tool_calls)
        said = (entry.content, entry.reasoning, entry.details, *calls)
        return any(self._repeats(text, entry.created_at) for text in said)

    def _rest_of(self, turn: TurnId, entry: Entry, is_elsewhere: bool) -> Entry | None:
        """What stays of a user entry."""
        at, rest = entry.created_at, entry
        if entry.author == "gateway" and turn in self._theirs:
            # After a takeover it lists, with no names, messages that the transcript has already.
            entry = rest = entry._replace(prompt=None)
        if not is_elsewhere:
            content = self._cutter.cut(entry.content, self._erased_ids)
            prompt = self._cutter.cut(entry.prompt or "", self._erased_ids)
            forwards = self._forwards[turn].values()
            if entry.sender_id == self._person.id or (prompt.is_forward and not forwards):
                self._note(entry.content, at)
                self._theirs.add(turn)
                return None
            rest = entry._replace(content=content.text, prompt=entry.prompt and prompt.text)
            if rest != entry:
                self._exposed.add(turn)
            # Where their words were quoted, a file whose sender is unknown came with them.
            rest = without_files_of(rest, {self._person.id, *([None] if rest != entry else [])})
            if content.was_answered or prompt.was_answered:
                self._theirs.add(turn)
            for words in (*content.removed, *prompt.removed):
                self._note(words, at)
            for message in forwards:
                rest = _without_forward(rest, message)
        if (words := self._passages.cut(rest.content, at)) != rest.content:
            self._theirs.add(turn)
        return rest._replace(
            content=words, prompt=rest.prompt and self._passages.cut(rest.prompt, at)
        )

    def _runs_that_summarized(self) -> set[int]:
        """The record of such a call holds what it was to sum up."""
        quoting = (
            "EXISTS (SELECT 1 FROM model_calls "
            "WHERE run_id = runs.id AND quoted IS NOT NULL AND started_at >= ?)"
        )
        found = self._select("id", "runs", quoting, self._since or 0) if self.reached_model else ()
        return {id for (id,) in found}

    def _others_messages(self, blanked_runs: set[int]) -> Iterator[Removal]:
        columns = rows.MESSAGES.column_list
        for row in self._select(columns, "messages", "payload IS NOT NULL"):
            if (message := rows.MESSAGES.decode(row)).id in self._own:
                continue
            rest = self._trimmed(message)
            if message.status == "failed" and message.run_id in blanked_runs:
                rest = rest._replace(reason="the details were erased")
            if rest != message:
                yield Removal(Action.TRIM_MESSAGE, message.id, len(message.words), rest)

    def _trimmed(self, message: Message) -> Message:
        def cut(text: str) -> str:
            rest = self._cutter.cut(text, self._erased_ids).text
            return self._passages.cut(rest, message.received_at)

        inbound, overflow, call = message.inbound, message.overflow, message.call
        changed: dict[str, object] = {
            name: cut(body) for name in _BODIES if (body := getattr(inbound, name))
        }
        for name in _QUOTES:
            if quote := getattr(inbound, name):
                rest = quote.model_copy(update={"text": cut(quote.text)})
                changed[name] = None if self._is_theirs(message, quote) else rest
        is_their_bill = (inbound.channel.lower(), message.billed_to) == self._person
        return message._replace(
            inbound=inbound.model_copy(update=changed),
            words=cut(message.words),
            command_text=cut(message.command_text),
            overflow=overflow
            and overflow._replace(lines=self._cutter.others_lines(overflow.lines)),
            call=call and call._replace(arguments=cut(call.arguments)),
            billed_to=None if is_their_bill else message.billed_to,
        )

    def _is_theirs(self, message: Message, quote: Quote) -> bool:
        channel = message.inbound.channel
        return self._person.sent(channel, quote.sender) or quote.id in self._erased_ids


def _mark_in_place_of(answer: Entry) -> Entry:
    """A question that stays keeps a mark of its answer, or the model would answer it again."""
    kept = ("id", "session_key", "session_id", "run_id", "created_at", "hidden")
    return Entry("assistant", GAP, **{name: getattr(answer, name) for name in kept})


def _without_forward(entry: Entry, forward: Message) -> Entry:
    """The entry without a message of theirs that its sender passed on."""
    if forward.inbound.attachments:
        owner = forward.inbound.sender_id if forward.status == "context" else OWN
        entry = without_files_of(entry, {owner})
    content, prompt = entry.content, entry.prompt
    for form in filter(None, (forward.words, "\n> ".join(forward.words.splitlines()))):
        content, prompt = content.replace(form, GAP), prompt and prompt.replace(form, GAP)
    return entry._replace(content=content, prompt=prompt)
