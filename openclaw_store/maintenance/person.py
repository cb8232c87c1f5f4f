"""Recognising one person: the sessions that may hold their words, and those words in a prompt."""

import json
import re
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from openclaw_store.errors import InvalidRequest
from openclaw_store.inbound.framing import CURRENT_MARKER, HISTORY_MARKER, label
from openclaw_store.inbound.prompt import OVERFLOW_MARKER
from openclaw_store.maintenance.passages import GAP
from openclaw_store.values.inbound import Sender

# For `ErasedPerson.parameters`. It may find too much; reading a session then settles it.
SESSIONS_WITH_PERSON = """
SELECT session_key FROM messages
    WHERE lower(channel) = ?1 AND (sender_id = ?2 OR instr(payload, ?3))
UNION SELECT session_key FROM transcript WHERE role = 'user' AND (sender_id = ?2
    OR instr(coalesce(prompt, content), '(' || ?4 || ')')
    OR instr(coalesce(prompt, content), '] ' || ?4 || ': ')
    OR instr(coalesce(prompt, content), '"' || ?4 || '"'))
UNION SELECT session_key FROM outbox WHERE lower(channel) = ?1 AND conversation = ?2
UNION SELECT key FROM sessions WHERE instr(lower(key) || ':', ':direct:' || lower(?2) || ':')
"""

_THREAD = re.compile(r":(?:thread|topic):")
_DIRECT = re.compile(r"agent:[^:]+:(?:[^:]+:){0,2}direct:(.*)")
_BLOCK = re.compile(
    r"^(?P<title>[^\n]{0,80}\(untrusted[^\n]{0,80}):\n"
    r"```json\n(?P<json>\{(?:(?!\n```).)*\})\n```\n*",
    re.MULTILINE | re.DOTALL,
)


def chat_of(session_key: str) -> str:
    """The key without its thread."""
    return _THREAD.split(session_key)[0]


class ErasedPerson(NamedTuple):
    channel: str
    """In lower case, as session keys have it. Rows have it as the channel spells it."""
    id: str

    @classmethod
    def named(cls, name: str) -> Self:
        channel, _, sender_id = name.partition(":")
        if not (channel and sender_id):
            raise InvalidRequest(
                f"{name!r} names no sender. Write CHANNEL:ID, such as telegram:42; "
                "the view v_messages has both."
            )
        return cls(channel.lower(), sender_id)

    @property
    def address(self) -> str:
        """Their id, as a prompt shows it."""
        return label(Sender(id=self.id))

    @property
    def name(self) -> str:
        return f"{self.channel}:{self.id}"

    @property
    def parameters(self) -> tuple[str, ...]:
        return *self, f'"id":{json.dumps(self.id, ensure_ascii=False)}', self.address

    def may_be_in(self, session_key: str) -> bool:
        """The same id in another channel's session is someone else."""
        return session_key.split(":")[2] in (self.channel, "main", "direct")

    def is_alone_in(self, session_key: str, senders: set[tuple[str, str | None]]) -> bool:
        """Whether it is a direct session of theirs, in which nobody else has written."""
        if not (direct := _DIRECT.fullmatch(chat_of(session_key))):
            return False
        return senders == {self} if senders else direct[1] in (self.id, self.id.lower())

    def sent(self, channel: str, sender: Sender | None) -> bool:
        return sender is not None and (channel.lower(), sender.id) == self


@dataclass(slots=True)
class Cut:
    """A text without someone's words, and the words."""

    text: str
    removed: list[str] = field(default_factory=list)
    was_answered: bool = False
    """The words were quoted or summed up for an answer, and were not just the chat's history."""
    is_forward: bool = False
    """The text itself is theirs: someone passed it on."""


class PromptCutter:
    """Cuts a person's words out of what `inbound.prompt` put together."""

    def __init__(
        self, person: ErasedPerson, overflow_lines: set[str], senders: Iterable[Sender]
    ) -> None:
        """Given their messages as a summary shows them, and the names that they have gone by."""
        address = re.escape(person.address)
        known = {re.escape(label(sender)) for sender in senders}
        names = "|".join([*known, address, rf"(?:(?!: ).){{1,200}} \({address}\)"])
        self._label = re.compile(names)
        self._in_history = re.compile(
            rf"^\[[^\]\n]*\] (?:{names}): (?P<words>.*(?:\n> .*)*)\n", re.MULTILINE
        )
        self._forwarded = re.compile(rf"\[Forwarded from (?:{names})\](?:\n> .*)*")
        self._overflow_lines = overflow_lines

    def cut(self, text: str, erased_ids: Container[str]) -> Cut:
        """`erased_ids` are the platform's ids of messages that no quote may repeat."""
        cut = Cut(text)
        if "(untrusted" in text:
            cut.text = _BLOCK.sub(lambda block: self._quote(block, erased_ids, cut), text)
        cut.text, forwards = self._forwarded.subn(GAP, cut.text)
        cut.was_answered |= bool(forwards)
        history, marker, current = cut.text.rpartition(CURRENT_MARKER)
        if HISTORY_MARKER in history:
            cut.removed += [entry["words"] for entry in self._in_history.finditer(history)]
            cut.text = self._in_history.sub("", history) + marker + current
        if OVERFLOW_MARKER in cut.text:
            head, *lines = cut.text.split("\n- ")
            cut.was_answered |= not self._overflow_lines.isdisjoint(lines)
            cut.text = "\n- ".join([head, *self.others_lines(lines)])
        return cut

    def others_lines(self, lines: Iterable[str]) -> tuple[str, ...]:
        """Of an overflow summary."""
        return tuple(line for line in lines if line not in self._overflow_lines)

    def _quote(self, block: re.Match[str], erased_ids: Container[str], cut: Cut) -> str:
        with suppress(ValueError, RecursionError):  # Anyone can type what looks like a block.
            fields = {name: str(value) for name, value in json.loads(block["json"]).items()}
            by_them = self._label.fullmatch(fields.get("sender", ""))
            if by_them or fields.get("message_id", "") in erased_ids:
                cut.removed.append(fields.get("body", ""))
                cut.was_answered = True
                cut.is_forward |= block["title"].startswith("Forwarded") and "body" not in fields
                return ""
        return block[0]
