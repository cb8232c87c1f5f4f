"""The list of sessions to choose from."""

from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from openclaw_service.client import Json
from openclaw_service.tui.items import name_of
from openclaw_service.tui.link import Link
from openclaw_service.tui.widgets import one_line
from openclaw_store.errors import GatewayError


class Picker(ModalScreen[str]):
    """Your own chat first, then the most recently active. It reads on near the end of the list."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss")]

    def __init__(self, link: Link, own_key: str) -> None:
        super().__init__()
        self._link = link
        self._keys = [own_key]
        self._next_page: str | None = None

    def compose(self) -> ComposeResult:
        own = _option(one_line(self._keys[0], "bold"), one_line("Your chat", "$text-muted"))
        options = OptionList(own)
        options.border_title, options.border_subtitle = "Sessions", "Enter opens, Esc closes"
        yield options

    def on_mount(self) -> None:
        self._read(None)

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        if self._next_page and event.option_index == len(self._keys) - 1:
            self._read(self._next_page)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._keys[event.option_index])

    @work(exclusive=True)
    async def _read(self, before: str | None) -> None:
        try:
            page = await self._link.get("sessions", before=before)
        except GatewayError as error:
            self.notify(one_line(str(error)).plain, severity="error", markup=False)
            return
        self._next_page = page["next"]
        rows = [row for row in page["items"] if row["session_key"] not in self._keys]
        self._keys += [row["session_key"] for row in rows]
        self.query_one(OptionList).add_options([_described(row) for row in rows])


def _described(row: Json) -> Option:
    title = one_line(row["session_key"], "bold")
    if row["state"] != "idle":
        title = Content("  ").join([one_line(row["state"], "$text-warning"), title])
    latest = row["latest"]
    words = f"{name_of(latest)}: {latest['text'] or ''}" if latest else ""
    return _option(title, one_line(words, "$text-muted"))


def _option(title: Content, detail: Content) -> Option:
    return Option(Content("\n  ").join([title, detail]))
