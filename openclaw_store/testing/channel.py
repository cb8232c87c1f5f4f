"""A chat platform in memory."""

from collections import deque
from dataclasses import dataclass
from typing import Any

from openclaw_store.channel import (
    CannotTell,
    Channel,
    CheckOutcome,
    DownloadRefused,
    Inbox,
    OutboundMessage,
    Refused,
    SendOutcome,
    Sent,
    Traits,
    Unknown,
)
from openclaw_store.clock import Clock, Millis
from openclaw_store.values.inbound import DEFAULT_ACCOUNT, Attachment, InboundMessage, Route, Sender


@dataclass
class Bubble:
    """A message of the bot's, as the chat shows it now."""

    id: str
    message: OutboundMessage
    at: Millis
    deleted: bool = False

    @property
    def text(self) -> str:
        return self.message.text

    @property
    def buttons(self) -> list[str]:
        return [choice.label for choice in self.message.choices]

    def press(self, label: str, by: str, **fields: Any) -> InboundMessage:
        """What the channel hands over when that sender presses a button. Give it to `receive`."""
        choice = self.message.choices[self.buttons.index(label)]
        press = {"choice": choice.id, "sender": Sender(id=by), "mentioned": True}
        return InboundMessage(**self.message.route._asdict(), **press | fields)


class MemoryChannel(Channel):
    """Put outcomes in `faults` to have the next requests end that way."""

    def __init__(
        self, name: str = "memory", account: str = DEFAULT_ACCOUNT, traits: Traits | None = None
    ) -> None:
        self.name, self.account = name, account
        self.traits = traits or Traits(markup="markdown", edits=True, typing=True)
        self.bubbles: list[Bubble] = []
        self.requests: list[tuple[str, OutboundMessage]] = []
        """Every send, check and edit, whatever came of it."""
        self.faults: deque[SendOutcome] = deque()
        """After an `Unknown` the message has arrived, and after any other it has not."""
        self.checks: deque[CheckOutcome] = deque()
        self.files: dict[str, bytes | Exception] = {}
        self.typing_at: list[Millis] = []
        self.reactions: list[tuple[str, str]] = []
        self.clock = Clock()

    def shown(self, conversation: str) -> list[Bubble]:
        return [
            bubble
            for bubble in self.bubbles
            if bubble.message.route.conversation == conversation and not bubble.deleted
        ]

    async def run(self, inbox: Inbox) -> None:
        self.clock = inbox.clock
        inbox.connected()

    async def send(self, message: OutboundMessage) -> SendOutcome:
        self.requests.append(("send", message))
        outcome = self.faults.popleft() if self.faults else Sent()
        if isinstance(outcome, Sent | Unknown):
            self.bubbles.append(Bubble(f"b{len(self.bubbles)}", message, self.clock.now()))
        return Sent(self.bubbles[-1].id) if isinstance(outcome, Sent) else outcome

    async def check(self, message: OutboundMessage) -> CheckOutcome:
        self.requests.append(("check", message))
        return self.checks.popleft() if self.checks else CannotTell()

    async def edit(self, platform_id: str, message: OutboundMessage) -> SendOutcome:
        self.requests.append(("edit", message))
        bubble = self.bubbles[int(platform_id[1:])]
        if bubble.deleted:
            return Refused("no such message")
        outcome = self.faults.popleft() if self.faults else Sent(platform_id)
        if isinstance(outcome, Sent | Unknown):
            bubble.message = message
        return outcome

    async def delete(self, route: Route, platform_id: str) -> SendOutcome:
        self.bubbles[int(platform_id[1:])].deleted = True
        return Sent()

    async def typing(self, route: Route, answering: str | None) -> None:
        self.typing_at.append(self.clock.now())

    async def react(self, route: Route, platform_id: str, emoji: str) -> None:
        self.reactions.append((platform_id, emoji))

    async def download(self, attachment: Attachment) -> bytes:
        content = self.files.get(attachment.ref, DownloadRefused("no such file"))
        if isinstance(content, Exception):
            raise content
        return content
