"""The box that the owner types in, with its history and its completion of commands."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os.path import commonprefix
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import TextArea

from openclaw_store.inbound.catalogue import BY_ANY_NAME, COMMANDS
from openclaw_store.notices import wording


class Composer(TextArea):
    """Enter sends. Unlike an `Input`, it keeps every line of what is pasted."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+j,shift+enter", "new_line"),
        Binding("tab", "complete"),
    ]

    @dataclass
    class Submitted(Message):
        text: str

    def __init__(self, sent: Callable[[], Sequence[str]]) -> None:
        """`sent` gives the owner's earlier messages, oldest first."""
        super().__init__(placeholder="Message the agent, or try /help", compact=True)
        self._sent = sent
        self._recalled: list[str] = []
        """What was being typed, then the history from the latest. Edits last until one is sent."""
        self._position = 0

    def on_key(self, event: events.Key) -> None:
        if event.key == "enter":
            event.prevent_default()
            event.stop()
            if self.text.strip():
                self.post_message(self.Submitted(self.text))
                self._position = 0
                self.clear()

    def action_new_line(self) -> None:
        self.insert("\n")

    def action_cursor_up(self, select: bool = False) -> None:
        if select or not self.navigator.is_first_wrapped_line(self.cursor_location):
            super().action_cursor_up(select)
        else:
            self._recall(self._position + 1)

    def action_cursor_down(self, select: bool = False) -> None:
        if select or not self.navigator.is_last_wrapped_line(self.cursor_location):
            super().action_cursor_down(select)
        else:
            self._recall(self._position - 1)

    def action_complete(self) -> None:
        if lines := _completions(self.text):
            self._replace(f"{lines[0]} " if len(lines) == 1 else commonprefix(lines))  # noqa: RUF071

    @property
    def hint(self) -> str:
        """The commands that the text may become, or how its command is used."""
        lines = _completions(self.text)
        if len(lines) > 1:
            return "  ".join(line.split()[-1] for line in lines)
        word = (lines[0] if lines else self.text).partition(" ")[0]
        spec = BY_ANY_NAME.get(word[1:].lower()) if word.startswith("/") else None
        return f"{spec.usage}  {wording(f'about_{spec.name}', 'en')}" if spec else ""

    def _recall(self, position: int) -> None:
        if self._position == 0:
            self._recalled = ["", *dict.fromkeys(reversed(self._sent()))]
        if 0 <= position < len(self._recalled):
            self._recalled[self._position], self._position = self.text, position
            self._replace(self._recalled[position])

    def _replace(self, text: str) -> None:
        self.replace(text, (0, 0), self.document.end)
        self.move_cursor(self.document.end)


def _completions(text: str) -> list[str]:
    name, space, _ = text.lower().partition(" ")
    if not name.startswith("/"):
        return []
    spec = BY_ANY_NAME.get(name[1:])
    values = spec.setting.values if spec and spec.setting else ()
    lines = [f"{name} {value}" for value in values] if space else [f"/{each}" for each in COMMANDS]
    return [line for line in lines if line.startswith(text.lower())]
