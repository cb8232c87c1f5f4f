"""Reading one session to find what goes with a person. Nothing here writes."""

import re
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

from openclaw_store.maintenance.person import Person, Scissors
from openclaw_store.store.connection import Connection
from openclaw_store.store.rows import entry_from, message_from
from openclaw_store.values.inbound import Quote
from openclaw_store.values.session import Message
from openclaw_store.values.transcript import Entry

PAGE = 500
GAP = "[erased]"

_WORD = re.compile(r"\w{5,}|\d{4}")
_QUOTES = ("reply_to", "forwarded", "thread_starter")
_BODIES = ("text", "body_for_agent", "body_for_commands", "command_body", "raw_body")

_THEIRS_OR_CARRYING = """
SELECT * FROM messages WHERE session_key = ? AND (sender_id = ? OR kind = 'overflow'
    OR instr(payload, '"reply_to"') OR instr(payload, '"forwarded"')
    OR instr(payload, '"thread_starter"') OR instr(text || payload, '[Current message'))
"""

TurnId = int
"""A run's id. Imported entries have none, and go by the negated id of their turn's first."""


@dataclass(slots=True)
class Findings:
    """What to do to one session's rows."""

    messages: list[int] = field(default_factory=list)
    """These keep nothing but their outcome."""
    entries: list[int] = field(default_factory=list)
    replies: list[int] = field(default_factory=list)
    runs: list[int] = field(default_factory=list)
    """What these said is gone, and so must their errors be."""
    trimmed: list[Message | Entry] = field(default_factory=list)
    """The new versions of rows that stay."""
    reached_model: bool = False

    def __bool__(self) -> bool:
        return bool(self.messages or self.entries or self.replies or self.trimmed)


async def everything_in(connection: Connection, key: str) -> Findings:
    async def ids(table: str, where: str = "1") -> list[int]:
        query = f"SELECT id FROM {table} WHERE session_key = ? AND {where}"
        return [number for (number,) in await connection.rows(query, key)]

    return Findings(
        await ids("messages"),
        await ids("transcript"),
        await ids("outbox", "NOT (action = 'delete' AND status = 'pending')"),
        await ids("runs"),
        reached_model=True,
    )


class Vocabulary:
    """Notices that the agent repeats, to someone else, a word that only this person used."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._theirs: set[str] = set()
        self._others: set[str] = set()
        self._echoes: defaultdict[TurnId, set[str]] = defaultdict(set)

    def from_them(self, text: str) -> None:
        self._theirs |= _words(text) - self._seen

    def from_others(self, text: str) -> None:
        self._others |= (words := _words(text))
        self._seen |= words

    def from_agent(self, text: str, turn: TurnId) -> None:
        self._seen |= (words := _words(text))
        if echoed := words & self._theirs:
            self._echoes[turn] |= echoed

    def echoes(self, turn: TurnId) -> bool:
        return turn in self._echoes and not self._echoes[turn] <= self._others


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


class Sieve:
    """Parts a person's words, and what the agent made of them, from the rest of a session."""

    def __init__(self, connection: Connection, key: str, person: Person, erased_ids: set[str]):
        """`erased_ids` gains the platform's ids of what goes, for the chat's other threads."""
        self._connection = connection
        self._key = key
        self._person = person
        self._erased_ids = erased_ids
        self._found = Findings()
        self._vocabulary = Vocabulary()
        self._touched: set[TurnId] = set()
        """The turns that were given their words, or repeated them."""
        self._with_others: set[TurnId] = set()
        self._output: defaultdict[TurnId, list[int]] = defaultdict(list)
        self._sent_as: defaultdict[TurnId, list[str]] = defaultdict(list)
        self._forwards: defaultdict[TurnId | None, list[Message]] = defaultdict(list)

    async def sift(self) -> Findings:
        found, others = self._found, await self._read_messages()
        runs = await self._select("id, lower(channel), status", "runs")
        replies = await self._select("id, run_id, message_id, platform_id", "outbox")
        own = set(found.messages)
        for _, run_id, message_id, platform_id in replies:
            if platform_id and message_id in own:
                self._erased_ids.add(platform_id)
            elif platform_id and run_id:
                self._sent_as[run_id].append(platform_id)
        elsewhere = {number for number, channel, _ in runs if channel != self._person.channel}
        summaries = await self._read_transcript(elsewhere)

        found.reached_model |= bool(self._touched)
        if found.reached_model:
            found.entries += summaries
            self._touched.update(number for number, _, status in runs if status == "running")
        for turn in self._touched:
            await self._drop_output(turn)
        found.runs = [turn for turn in self._touched if turn > 0]
        found.replies = [row[0] for row in replies if row[1] in self._touched or row[2] in own]
        found.trimmed += [new for old in others if (new := self._trimmed(old)) != old]
        return found

    async def _select(self, columns: str, table: str) -> list[Any]:
        query = f"SELECT {columns} FROM {table} WHERE session_key = ?"
        return await self._connection.rows(query, self._key)

    async def _read_messages(self) -> list[Message]:
        """Note their messages, and return those of others that may carry their words."""
        person, own, others, senders = self._person, [], [], []
        for row in await self._connection.rows(_THEIRS_OR_CARRYING, self._key, person.id):
            message = message_from(row)
            inbound, forwarded = message.inbound, message.inbound.forwarded
            quotes = filter(None, (getattr(inbound, name) for name in _QUOTES))
            authors = (inbound.sender, *(quote.sender for quote in quotes))
            senders += [s for s in authors if s and person.sent(inbound.channel, s)]
            sender_id = row[9]  # A row with no text has its sender only in this column.
            if (inbound.channel.lower(), sender_id) == person:
                own.append(message)
            elif forwarded and not forwarded.text and self._is_theirs(message, forwarded):
                own.append(message)
                self._forwards[message.run_id].append(message)
            else:
                others.append(message)
        self._scissors = Scissors(person, own, senders)
        self._found.messages = [message.id for message in own]
        self._found.reached_model = any(message.run_id for message in own)
        self._erased_ids.update(message.inbound.id for message in own if message.inbound.id)
        self._touched.update(m.run_id for m in own if m.run_id and m.status != "context")
        return others

    async def _read_transcript(self, elsewhere: set[int]) -> list[int]:
        """Returns the ids of the summaries. `elsewhere` are the runs on other channels."""
        summaries = []
        async for turn, entry in self._turns():
            if entry.role == "summary":
                summaries.append(entry.id)
            elif entry.role != "user":
                self._read_output(turn, entry)
            elif turn in elsewhere:
                self._vocabulary.from_others(entry.model_text)
                self._with_others.add(turn)
            else:
                self._read_prompt(turn, entry)
        self._touched.update(filter(self._vocabulary.echoes, self._output))
        return summaries

    async def _turns(self) -> AsyncIterator[tuple[TurnId, Entry]]:
        query = (
            f"SELECT * FROM transcript WHERE session_key = ? AND id > ? ORDER BY id LIMIT {PAGE}"
        )
        turn, last = 0, Entry("assistant", "")
        while rows := await self._connection.rows(query, self._key, last.id):
            for entry in map(entry_from, rows):
                if entry.run_id:
                    turn = entry.run_id
                elif turn >= 0 or (entry.role == "user" and last.role != "user"):
                    turn = -entry.id
                yield turn, entry
                last = entry

    def _read_output(self, turn: TurnId, entry: Entry) -> None:
        self._output[turn].append(entry.id)
        calls = (call.arguments for call in entry.tool_calls)
        said = "\n".join(filter(None, (entry.content, entry.reasoning, entry.details, *calls)))
        self._vocabulary.from_agent(said, turn)
        if turn in self._touched or self._vocabulary.echoes(turn):
            self._erased_ids.update(self._sent_as[turn])

    def _read_prompt(self, turn: TurnId, entry: Entry) -> None:
        content = self._scissors.cut(entry.content, self._erased_ids)
        prompt = self._scissors.cut(entry.prompt or "", self._erased_ids)
        forwards = self._forwards[turn]
        if entry.sender_id == self._person.id or (prompt.is_forward and not forwards):
            self._vocabulary.from_them(entry.content)
            self._found.entries.append(entry.id)
            self._touched.add(turn)
            return
        new = entry._replace(content=content.text, prompt=entry.prompt and prompt.text)
        for message in forwards:
            new = _without(new, message)
        self._vocabulary.from_others(new.model_text)
        self._with_others.add(turn)
        if new != entry:
            removed = [*content.removed, *prompt.removed, *(m.words for m in forwards)]
            self._vocabulary.from_them("\n".join(removed))
            self._found.trimmed.append(new)
            self._touched.add(turn)

    async def _drop_output(self, turn: TurnId) -> None:
        """A question that stays keeps a mark of its answer, or the model would answer it again."""
        self._erased_ids.update(self._sent_as[turn])
        ids = self._output[turn]
        if ids and turn in self._with_others:
            [row] = await self._connection.rows("SELECT * FROM transcript WHERE id = ?", ids.pop())
            last = entry_from(row)
            place = ("id", "session_key", "session_id", "run_id", "created_at")
            mark = Entry("assistant", GAP, **{name: getattr(last, name) for name in place})
            self._found.trimmed.append(mark)
        self._found.entries += ids

    def _trimmed(self, message: Message) -> Message:
        def cut(text: str) -> str:
            return self._scissors.cut(text, self._erased_ids).text

        inbound, overflow = message.inbound, message.overflow
        changed: dict[str, str | None] = {
            name: cut(body) for name in _BODIES if (body := getattr(inbound, name))
        }
        for name in _QUOTES:
            if (quote := getattr(inbound, name)) and self._is_theirs(message, quote):
                changed[name] = None
        return message._replace(
            inbound=inbound.model_copy(update=changed),
            words=cut(message.words),
            command_text=cut(message.command_text),
            overflow=overflow
            and overflow._replace(lines=self._scissors.others_lines(overflow.lines)),
        )

    def _is_theirs(self, message: Message, quote: Quote) -> bool:
        channel = message.inbound.channel
        return self._person.sent(channel, quote.sender) or quote.id in self._erased_ids


def _without(entry: Entry, forward: Message) -> Entry:
    """The entry without a message of theirs that its sender passed on."""
    content, prompt = entry.content, entry.prompt
    for form in filter(None, (forward.words, "\n> ".join(forward.words.splitlines()))):
        content, prompt = content.replace(form, GAP), prompt and prompt.replace(form, GAP)
    if forward.inbound.attachments and forward.status != "context":
        entry = entry._replace(media=(), downloads=())
    return entry._replace(content=content, prompt=prompt)
