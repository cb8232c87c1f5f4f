"""The TUI, driven by its keys, against a real gateway and web app."""

import asyncio
import subprocess
import sys

import pytest
from textual.events import Paste

from openclaw_service.client import Client, NotRunning
from openclaw_service.tui import app
from openclaw_service.tui.widgets import Block
from openclaw_store.errors import RunError
from openclaw_store.values.inbound import InboundMessage
from openclaw_store.values.transcript import ToolCall

ADA = "agent:main:memory:direct:ada"


async def owner_says(harness, text):
    await harness.gateway.receive(InboundMessage(channel="local", conversation="main", text=text))
    await harness.clock.advance(1000)


async def test_an_answer_streams_and_a_message_meanwhile_steers_it(chat, harness):
    go_on = asyncio.Event()
    harness.model.will("Let me look", go_on, " it up.", ToolCall("1", "weather", "{}"))
    async with chat() as user:
        await user.sees("nothing here yet")
        await user.press("h", "i", "enter")
        await user.sees("running", "writing… .? ?Let me look")
        await user.types("in Oslo")
        await user.sees("running, 1 waiting", "steering: joins this answer .* in Oslo")
        go_on.set()
        await user.sees("idle", "→ weather", "weather failed", r"steered \W*in Oslo")
        assert user.log[:2] == ["hi", "Let me look it up."]
        await user.waits_for(lambda: user.log[-2:] == ["in Oslo", "re: hi + in Oslo"])


async def test_a_command_is_acknowledged_and_escape_stops_the_run_and_its_queue(chat, harness):
    harness.model.hold()
    async with chat() as user:
        await user.types("/queue followup")
        await user.sees("You .* /queue followup .* Gateway .* followup")
        await user.types("first")
        await user.sees("working…")
        await user.types("second")
        await user.sees("queued: has its own turn .* second")
        await user.press("escape")
        await user.sees(
            "idle", r"stopped by the operator \W*first .* stopped by the operator \W*second"
        )
        assert "working…" not in user.screen


async def test_a_failure_shows_its_notice_and_its_cause(chat, harness):
    harness.model.will(RunError("auth", "the key has expired", provider="acme"))
    async with chat() as user:
        await user.types("hi")
        await user.sees("failed: .*the key has expired", "Authentication with acme failed")


async def test_what_is_typed_during_an_outage_is_sent_once_and_in_order(chat, service, harness):
    await owner_says(harness, "before")
    async with chat() as user:
        await user.sees("re: before")
        await service.down()
        await user.sees("offline", "The gateway is not running", "re: before")
        await user.types("/whoami")
        await user.types("after")
        await user.sees("not sent yet.* /whoami .*not sent yet.* after")
        await service.back()
        await user.sees("idle", "re: after")
        assert "not running" not in user.screen
    assert harness.sql("SELECT text FROM v_messages") == ["before", "/whoami", "after"]


async def test_a_message_whose_receipt_is_lost_is_not_stored_twice(chat, harness, monkeypatch):
    receipts, send = [], Client.send

    def lose_the_first_receipt(*arguments, **fields):
        receipts.append(send(*arguments, **fields))
        if len(receipts) == 1:
            raise NotRunning("The connection was reset.")
        return receipts[-1]

    monkeypatch.setattr(Client, "send", lose_the_first_receipt)
    async with chat() as user:
        await user.types("once")
        await user.waits_for(lambda: not user.app.unsent and user.log == ["once", "re: once"])
    assert [receipt["duplicate"] for receipt in receipts] == [False, True]


async def test_another_chats_session_can_be_read_and_stopped_but_not_written_to(chat, harness):
    harness.model.hold()
    await harness.person("ada").says("Are you there?")
    async with chat() as user:
        await user.press("ctrl+o")
        await user.sees(f"running {ADA}", r"Ada \(memory\): Are you there\?")
        await user.press("down", "enter")
        await user.sees("Another chat's session", "Are you there", "working…")
        await user.press("x", "enter", "escape")
        await user.sees("stopped by the operator")
        await user.press("ctrl+o", "enter")
        await user.sees("Your chat agent:main:main", "nothing here yet")
        await user.press("y", "enter")
        await user.sees("re: y")
    assert harness.sql("SELECT text FROM v_messages") == ["Are you there?", "y"]


@pytest.mark.parametrize("service", [{"session": {"dmScope": "per-peer"}}], indirect=True)
async def test_your_chat_is_wherever_the_gateway_routes_you(chat, harness, monkeypatch):
    receipt_taken = asyncio.Event()

    async def a_guess_that_comes_after_the_receipt(link):
        await receipt_taken.wait()
        return "agent:main:main"

    with monkeypatch.context() as patch:
        patch.setattr(app, "own_session_key", a_guess_that_comes_after_the_receipt)
        async with chat() as user:
            await user.types("hi")
            await user.sees("Your chat agent:main:direct:owner:main")
            receipt_taken.set()
            await user.sees("Your chat agent:main:direct:owner:main", "re: hi")
    async with chat() as user:
        await user.sees("Your chat agent:main:direct:owner:main", "re: hi")


async def test_page_up_reads_back_to_the_first_message(chat, harness):
    for number in range(30):
        await owner_says(harness, f"m{number}")
    async with chat(size=(60, 110)) as user:
        await user.sees("re: m29")
        assert "m0" not in user.log
        async with asyncio.timeout(20):
            while "re: m0" not in user.screen:
                await user.press("pageup")
        assert user.log == [text for n in range(30) for text in (f"m{n}", f"re: m{n}")]

        await owner_says(harness, "while reading")
        await user.waits_for(lambda: "re: while reading" in user.log)
        assert "re: m0" in user.screen
        await user.press("pagedown", "pagedown")
        await user.sees("re: while reading")
        await owner_says(harness, "back at the end")
        await user.sees("re: back at the end")


async def test_text_stays_text(chat, harness):
    hostile = "[@click=app.quit]a[/] [link=http://a.test]b[/link] [/x] \x1b]0;c\x07 \x9b2J \u202e"
    ada = harness.person("ada")
    ada.sender = ada.sender.model_copy(update={"name": "[red]Ada\x1b[2J\nYou"})
    await ada.says(hostile)
    async with chat(ADA) as user:
        await user.sees(r"\[red\]Ada\ufffd\[2J You", r"re: \[@click=app.quit\]a\[/\] \[link=")
        drawn = [block.content for block in user.app.query(Block)]
        await user.press("ctrl+o")
        await user.sees(r"Your chat .* You \(memory\): \[@click=app.quit\]a")
    assert not {"\x1b", "\x07", "\x9b", "\u202e"} & set("".join(map(str, drawn)))
    assert not any("click" in s.style or "link" in s.style for c in drawn for s in c.spans)


async def test_a_paste_keeps_its_lines_and_a_long_answer_is_cut(chat, harness):
    harness.model.will("word " * 4100)
    async with chat() as user:
        user.app.post_message(Paste("one\ntwo"))
        await user.sees("one .*two")
        await user.press("ctrl+j", "3", "enter")
        await user.sees(r"\d+ more characters")
    assert harness.model.prompts == [["one\ntwo\n3"]]


def test_only_chat_imports_textual_and_it_needs_a_terminal():
    program = "from openclaw_service.cli import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", program, "chat"]
    ended = subprocess.run(command, capture_output=True, text=True)

    assert ended.returncode == 1
    assert "chat needs a terminal" in ended.stderr
    assert "textual" not in ended.stderr
