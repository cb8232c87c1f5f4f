"""The chat screen: one session's log, kept current, and what the owner types."""

import asyncio
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal

from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message import Message
from textual.widgets import Static
from textual.worker import Worker

from openclaw_service.client import Event, NotRunning
from openclaw_service.tui import items
from openclaw_service.tui.composer import Composer
from openclaw_service.tui.draft import Draft
from openclaw_service.tui.items import Item
from openclaw_service.tui.link import RETRY_SECONDS, Link
from openclaw_service.tui.picker import Picker
from openclaw_service.tui.session import USUAL_KEY, Session, is_own, own_session_key
from openclaw_service.tui.widgets import Log, one_line, plain
from openclaw_store.errors import GatewayError, InvalidRequest
from openclaw_store.limits import MAX_TEXT_BYTES

FRAME_SECONDS = 0.05

_DOWN = (
    "The gateway is not running. Start it with `openclaw-store serve`; this carries on by itself."
)
_READ_ONLY = "Another chat's session: you can read it and stop it. Ctrl-O leads back to your own."
_KEYS = "[b]Esc[/] stop  [b]^O[/] sessions  [b]^Q[/] quit  [b]^J[/] new line  [b]PgUp[/] earlier"
_EMPTY = Item("empty", "divider", "nothing here yet")
_UNKNOWN = Item("unknown", "divider", "no session has this key")
_EARLIER = Item("earlier", "divider", "Page Up for earlier messages")


@dataclass
class Heard(Message):
    session_key: str
    news: Event | GatewayError


class ChatApp(App[None]):
    TITLE = "openclaw-store"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "stop"),
        Binding("ctrl+o", "pick"),
        Binding("pageup", "page_up", priority=True),
        Binding("pagedown", "page_down", priority=True),
    ]

    def __init__(self, link: Link, session_key: str | None = None) -> None:
        super().__init__()
        self.unsent: dict[str, str] = {}
        """Text by id, oldest first, until the gateway has stored it. The id makes a resend safe."""
        self._link = link
        self._typed_texts: list[str] = []
        self._own_key: str | None = None
        self._asked_for = session_key
        self._session = Session(link, session_key or USUAL_KEY)
        self._draft = Draft()
        self._outage: GatewayError | None = None
        self._unfollow: Callable[[], None] = lambda: None
        self._outdated, self._undrawn, self._typed = (asyncio.Event() for _ in range(3))
        self._drawing = asyncio.Lock()
        self._paging: Worker[None] | None = None
        self._said: list[Item] = []
        self._title, self._state = Static(id="title"), Static(id="state")
        self._banner = Static(id="banner")
        self._chat_log = Log()
        self.composer = Composer(self._sent_texts)
        self._keys = Static(_KEYS, id="keys")

    def compose(self) -> ComposeResult:
        yield Horizontal(self._title, self._state, id="bar")
        yield self._chat_log
        yield self._banner
        yield self.composer
        yield self._keys

    def on_mount(self) -> None:
        self._open(self._session.key)
        for job in (self._keep_current(), self._keep_drawn(), self._keep_sending()):
            self.run_worker(job)

    def on_unmount(self) -> None:
        self._unfollow()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """While the picker is open, the page keys are its own."""
        return not (action.startswith("page_") and isinstance(self.screen, Picker))

    def on_heard(self, heard: Heard) -> None:
        news = heard.news
        if heard.session_key != self._session.key:
            return
        if isinstance(news, GatewayError):
            self._outage, self._draft = news, Draft()
        elif news.name == "delta":
            self._draft.extend(news.data)
        elif news.name != "ping":
            self._note_change(news)
            self._outdated.set()
        self._undrawn.set()

    def _note_change(self, event: Event) -> None:
        if event.name == "ready":  # Statuses may have changed unheard, so read it all anew.
            self._session = Session(self._link, self._session.key)
        self._session.note(event)
        if event.name == "entry" and event.data["run_id"]:  # It takes the draft's place.
            self._draft = Draft()
            self._said = items.said(self._session) if self._session.row else self._said

    def on_composer_submitted(self, submitted: Composer.Submitted) -> None:
        if len(submitted.text.encode()) > MAX_TEXT_BYTES:
            self._give_back(submitted.text, f"It is over the limit of {MAX_TEXT_BYTES:,} bytes.")
            return
        self.unsent[secrets.token_hex(16)] = submitted.text
        self._typed_texts.append(submitted.text)
        self._chat_log.anchor()
        self._typed.set()
        self._undrawn.set()

    def on_text_area_changed(self) -> None:
        self._keys.update(plain(hint) if (hint := self.composer.hint) else _KEYS)

    def on_log_top_reached(self) -> None:
        if self._session.complete_from and (self._paging is None or self._paging.is_finished):
            self._paging = self.run_worker(self._read_earlier())

    def action_page_up(self) -> None:
        self._chat_log.page_up()

    def action_page_down(self) -> None:
        self._chat_log.page_down()

    def action_pick(self) -> None:
        self.push_screen(Picker(self._link, self._own_key or USUAL_KEY), self._picked)

    @work
    async def action_stop(self) -> None:
        try:
            stopped = self._session.row and await self._link.stop(self._session.key)
        except GatewayError as error:
            self._tell(f"Not stopped. {error}", "error")
        else:
            if not stopped:
                self._tell("There is nothing to stop.")

    @property
    def _is_own(self) -> bool:
        return self._asked_for in (None, self._own_key)

    def _sent_texts(self) -> list[str]:
        stored = (m["text"] for m in self._session.messages.all if is_own(m))
        return [*filter(None, stored), *self._typed_texts]

    def _picked(self, key: str | None) -> None:
        if key and key != self._session.key:
            self._asked_for = None if key == (self._own_key or USUAL_KEY) else key
            self._open(key)

    def _open(self, key: str) -> None:
        self._unfollow()
        self._session, self._draft, self._said = Session(self._link, key), Draft(), []
        self._unfollow = self._link.follow(key, lambda news: self.post_message(Heard(key, news)))
        self._chat_log.anchor()
        self._undrawn.set()

    def _move_home(self, key: str) -> None:
        was_home, self._own_key = self._is_own, key
        if was_home and key != self._session.key:
            self._asked_for = None
            self._open(key)

    def _give_back(self, text: str, why: str) -> None:
        self.composer.insert(text, (0, 0))
        self._tell(f"Not sent. {why}", "error")

    def _tell(self, text: str, severity: Literal["information", "error"] = "information") -> None:
        self.notify(one_line(text).plain, severity=severity, markup=False)

    async def _read_earlier(self) -> None:
        session, log = self._session, self._chat_log
        first = log.blocks[1:2]
        try:
            await session.read_earlier()
        except GatewayError as error:
            self._tell(str(error), "error")
            return
        if session is self._session:
            self._said = items.said(session)
            await self._draw()
            for block in first:
                log.call_after_refresh(log.keep_in_sight, block)

    async def _keep_current(self) -> None:
        while True:
            await self._outdated.wait()
            self._outdated.clear()
            try:
                if self._own_key is None:
                    likely = await own_session_key(self._link)
                    self._move_home(self._own_key or likely)  # A receipt may have come meanwhile.
                session = self._session
                await session.read_latest(forget_earliest=self._chat_log.is_vertical_scroll_end)
            except GatewayError as error:
                self._outage = error
                self.set_timer(RETRY_SECONDS, self._outdated.set)
            else:
                if session is self._session:
                    nothing = _EMPTY if self._is_own else _UNKNOWN
                    self._outage = None
                    self._said = items.said(session) if session.row else [nothing]
            self._undrawn.set()
            await asyncio.sleep(FRAME_SECONDS)

    async def _keep_sending(self) -> None:
        while True:
            await self._typed.wait()
            self._typed.clear()
            for id, text in list(self.unsent.items()):
                await self._send(id, text)
                del self.unsent[id]
                self._outdated.set()

    async def _send(self, id: str, text: str) -> None:
        while True:
            try:
                return self._move_home((await self._link.send(text, id))["sessionKey"])
            except InvalidRequest as error:
                return self._give_back(text, str(error))
            except GatewayError as error:
                self._outage = error
                self._undrawn.set()
                await asyncio.sleep(RETRY_SECONDS)

    async def _keep_drawn(self) -> None:
        while True:
            await self._undrawn.wait()
            self._undrawn.clear()
            await self._draw()
            await asyncio.sleep(FRAME_SECONDS)

    async def _draw(self) -> None:
        async with self._drawing:
            self._draw_frame()
            await self._chat_log.show(self._items())

    def _draw_frame(self) -> None:
        session, outage, at_home = self._session, self._outage, self._is_own
        queued = f", {len(session.waiting)} waiting" if session.waiting else ""
        self._title.update(one_line(f"Your chat  {session.key}" if at_home else session.key))
        self._state.update(one_line("offline" if outage else session.state + queued))
        self._state.set_classes("offline" if outage else session.state)
        problem = _DOWN if isinstance(outage, NotRunning) else str(outage or "")
        self._banner.update(one_line(problem or _READ_ONLY))
        self._banner.set_class(bool(problem), "offline")
        self._banner.display = bool(problem) or not at_home
        if at_home and self.composer.disabled:
            self.call_after_refresh(self.composer.focus)
        self.composer.display, self.composer.disabled = at_home, not at_home

    def _items(self) -> list[Item]:
        session = self._session
        is_live = session.state == "running" and not self._outage
        stored = {message["platform_id"] for message in session.messages.all}
        remark = "not sent yet: waits for the gateway" if self._outage else "sending"
        return [
            *[_EARLIER] * bool(session.complete_from),
            *self._said,
            *[self._draft.item] * is_live,
            *items.waiting(session),
            *(
                Item(f"unsent {id}", "waiting", "You", text, remark=remark)
                for id, text in self.unsent.items()
                if id not in stored
            ),
        ]
