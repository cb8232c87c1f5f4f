"""The answer as it streams, until the gateway stores it."""

from dataclasses import dataclass

from openclaw_service.client import Json
from openclaw_service.tui.items import Item
from openclaw_service.tui.widgets import MOST_CHARACTERS


@dataclass
class Draft:
    whole: bool = True
    """False once it is so long that only its end is kept."""
    text: str = ""
    thinking: bool = False

    def extend(self, delta: Json) -> None:
        self.thinking = delta["kind"] == "reasoning"
        if delta["kind"] == "restart":
            self.whole, self.text = True, ""
        elif delta["kind"] == "text":
            self.text += delta["text"]
        if len(self.text) >= MOST_CHARACTERS:
            self.whole, self.text = False, self.text[1 - MOST_CHARACTERS :]

    @property
    def item(self) -> Item:
        text = self.text if self.whole or not self.text else f"…{self.text}"
        remark = "thinking…" if self.thinking else "writing…" if self.text else "working…"
        return Item("draft", "agent", "Agent", text, remark=remark)
