"""The log. Text reaches the screen only through `plain`."""

from collections.abc import Sequence

from textual.containers import VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.widgets import Static

from openclaw_service.terminal import harmless, local_time
from openclaw_service.tui.items import Item

MOST_CHARACTERS = 20_000
"""Of one message. Wrapping a megabyte would freeze the screen."""


def plain(text: str, style: str = "") -> Content:
    """No markup, no escape sequence and no link."""
    return Content.styled(harmless(text).expandtabs(4), style)


def one_line(text: str, style: str = "") -> Content:
    return plain(" ".join(text.split()), style)


class Block(Static):
    def __init__(self, item: Item) -> None:
        super().__init__(_drawn(item), classes=item.kind)
        self.item = item

    def show(self, item: Item) -> None:
        if item != self.item:
            self.item = item
            self.set_classes(item.kind)
            self.update(_drawn(item))


def _drawn(item: Item) -> Content:
    if item.kind == "divider":
        return plain(f"── {item.speaker} ──")
    if item.kind == "tool":
        return plain(item.text)
    heading = [
        one_line(item.speaker, "bold"),
        one_line(local_time(item.at or None, "minutes"), "$text-muted"),
        one_line(item.remark, "italic $text-warning"),
    ]
    lines = [Content("  ").join(filter(None, heading)), plain(item.text[:MOST_CHARACTERS])]
    if (rest := len(item.text) - MOST_CHARACTERS) > 0:
        cut = f"{rest:,} more characters; `openclaw-store transcript` prints them"
        lines.append(plain(cut, "italic $text-muted"))
    return Content("\n").join(filter(None, lines))


class Log(VerticalScroll, can_focus=False):
    """Stays at the end unless the reader has scrolled up."""

    class TopReached(Message):
        pass

    def on_mount(self) -> None:
        self.anchor()

    def on_mouse_scroll_up(self) -> None:
        if self.scroll_y <= 0:
            self.post_message(self.TopReached())

    def page_up(self) -> None:
        self.on_mouse_scroll_up()
        if self.scroll_y > 0:
            self.scroll_page_up(animate=False)

    def page_down(self) -> None:
        if self.scroll_y + self.size.height >= self.max_scroll_y:
            self.anchor()  # A scroll that has nowhere to go would only release it.
        else:
            self.scroll_page_down(animate=False)

    def keep_in_sight(self, block: Block) -> None:
        """After earlier messages have been put above it."""
        self.scroll_to(y=block.virtual_region.y - self.size.height // 2, animate=False)

    @property
    def blocks(self) -> list[Block]:
        return [child for child in self.children if isinstance(child, Block)]

    async def show(self, items: Sequence[Item]) -> None:
        """Changes only the blocks that differ. Items keep their order, so none has to move."""
        wanted = {item.key for item in items}
        async with self.batch():
            await self.remove_children([b for b in self.blocks if b.item.key not in wanted])
            shown = {block.item.key: block for block in self.blocks}
            new: list[Block] = []
            for item in items:
                if (block := shown.get(item.key)) is None:
                    new.append(Block(item))
                    continue
                block.show(item)
                if new:
                    await self.mount_all(new, before=block)
                    new = []
            await self.mount_all(new)
