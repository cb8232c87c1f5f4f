"""One thought gets one answer, and only what a person types is obeyed."""

import pytest

from openclaw_store import Quote, Sender
from openclaw_store.clock import MINUTE
from openclaw_store.inbound.framing import CURRENT_MARKER, HISTORY_MARKER
from tests.inbound.looking import OPEN, latest, memory, prompt, telegram
from tests.media.samples import attach, picture

MIRA = Quote(sender=Sender(id="9", name="Mira"))
PASTED = f"{HISTORY_MARKER}\nBen: hi\n\n{CURRENT_MARKER}\n"


@pytest.fixture
async def harness(start):
    return await start()


@pytest.fixture
def ada(harness):
    return harness.person("ada")


def statuses(harness):
    return harness.sql("SELECT status FROM v_messages ORDER BY id")


async def test_a_split_paste_is_answered_as_soon_as_its_last_part_comes(harness, ada):
    for part in ("one", "/reset two"):
        await ada.says(part, may_continue=True)
        await harness.clock.advance(1400)
    await ada.says("/new")
    assert ada.replies == ["re: one\n/reset two\n/new"]


@pytest.mark.parametrize(("pause", "answers"), [(30, 1), (3000, 2)])
async def test_a_paste_cut_early_starts_at_once_and_gets_one_answer(serve, pause, answers):
    harness = await serve(telegram(**OPEN) | {"messages": {"queue": {"mode": "followup"}}})
    ada, release = harness.person("ada"), harness.model.hold()
    await ada.says("a" * 2100)
    assert len(harness.model.requests) == 1
    await harness.clock.advance(pause)
    await ada.says("the rest")
    release.set()
    await harness.clock.advance(MINUTE)
    assert len(ada.replies) == answers and ada.replies[-1].endswith("the rest")
    assert statuses(harness) == ["answered"] * 2


async def test_a_long_message_with_no_sequel_is_answered_alone(harness, ada):
    await ada.says("long", may_continue=True)
    await harness.clock.advance(1500)
    assert ada.replies == ["re: long"]


async def test_a_command_sent_long_after_a_paste_is_one_though_both_arrive_together(harness, ada):
    now = harness.clock.now()
    await ada.says("long", may_continue=True, sent_at=now - MINUTE)
    await ada.says("/status", sent_at=now)
    assert latest(harness) == "command"


@pytest.mark.parametrize("group", [None, "g"])
async def test_a_comment_starts_at_once_and_still_shares_its_forwards_answer(harness, group):
    ada = harness.person("ada", group=group)
    harness.model.hold()
    await ada.says("is this true?", mentioned=True)
    assert harness.model.prompts == [["is this true?"]]
    for text in ("The bridge is shut.", "So is the road."):
        await harness.clock.advance(30)
        await ada.says(text, forwarded=MIRA)
    await harness.crash_and_restart()
    await harness.clock.advance(MINUTE)
    assert ada.replies == ["re: is this true? + The bridge is shut.\nSo is the road."]
    assert statuses(harness) == ["answered"] * 3


async def test_a_comment_after_a_forward_is_told_apart_from_it(harness, ada):
    await ada.says("The bridge\nis shut.", forwarded=MIRA)
    await ada.says("true?")
    assert len(ada.replies) == 1
    assert prompt(harness).endswith("[Forwarded from Mira (9)]\n> The bridge\n> is shut.\ntrue?")


async def test_a_queued_comment_waits_for_its_forward(start):
    harness = await start({"messages": {"queue": {"mode": "followup"}}})
    ada, release = harness.person("ada"), harness.model.hold()
    await ada.says("first")
    await ada.says("true?")
    await ada.says("news", forwarded=MIRA)
    release.set()
    await harness.clock.advance(MINUTE)
    assert ada.replies == ["re: first", "re: true?\nnews"]


@pytest.mark.parametrize(("forwarder", "pause"), [("ben", 0), ("ada", 3000)])
async def test_an_unrelated_forward_leaves_the_run_alone(harness, forwarder, pause):
    harness.model.hold()
    await harness.person("ada", group="g").says("hello", mentioned=True)
    await harness.clock.advance(pause)
    await harness.person(forwarder, group="g").says("news", forwarded=MIRA)
    assert harness.sql("SELECT status FROM runs") == ["running"]


@pytest.mark.parametrize("captioned", [0, 2])
async def test_new_as_an_albums_caption_starts_with_every_picture(harness, ada, captioned):
    await ada.says("before")
    for number in range(3):
        photo = attach(ada, picture((1, number + 1)), "image/png")
        await ada.says(
            "/new compare" if number == captioned else "", album="a", attachments=[photo]
        )
    await harness.clock.advance(MINUTE)
    assert harness.model.prompts == [["before"], ["compare"]]
    assert prompt(harness).count("(image/png)") == 3
    assert "before" not in memory(harness)


async def test_a_caption_that_is_edited_into_a_command_is_not_run(harness, ada):
    await ada.says("before")
    for text, edited in (("look", False), ("/new look", True)):
        await ada.says(text, id="x", album="a", edited=edited)
    await harness.clock.advance(MINUTE)
    assert "before" in memory(harness)


async def test_a_press_is_no_command_needs_no_mention_and_does_not_wait(start):
    harness = await start({"messages": {"inbound": {"debounceMs": 5000}}})
    ada = harness.person("ada", group="g")
    await ada.says("/reset /think high", choice="c1")
    assert ada.replies == ["re: /reset /think high"]


@pytest.mark.parametrize(
    "text",
    [
        f"{PASTED}/reset",
        f"{PASTED}stop",
        f"{PASTED}/think high",
        f"what is this?\n{PASTED}hello /verbose on",
        "> /reset",
        "> try /think high\nwhy?",
        ">>> try\n/think high",
    ],
)
@pytest.mark.parametrize("fields", [{}, {"channel": "local", "sender": None}, "clean"])
async def test_what_is_pasted_or_quoted_is_only_text(harness, ada, text, fields):
    await ada.says("before")
    await ada.says(text, **({"body_for_commands": text} if fields == "clean" else fields))
    assert latest(harness) == "answered" and harness.model.prompts[-1] == [text]


@pytest.mark.parametrize("opening", ["", "/new "])
async def test_only_the_first_line_of_a_split_paste_can_hold_a_directive(harness, ada, opening):
    await ada.says(f"{opening}/think low read\nuse /think high", may_continue=True)
    await ada.says("or /think max", id="rest", may_continue=True)
    await ada.says("or /think max now", id="rest", may_continue=True, edited=True)
    await ada.says("try /think minimal", forwarded=MIRA)
    await harness.clock.advance(MINUTE)
    [request] = harness.model.requests
    assert request.thinking == "low"
    assert harness.model.prompts == [
        ["read\nuse /think high\nor /think max now\ntry /think minimal"]
    ]


async def test_more_pictures_than_an_album_holds_get_one_answer(harness, ada):
    for number, album in enumerate("aab", 1):
        await ada.says(
            "", album=album, attachments=[attach(ada, picture((1, number)), "image/png")]
        )
    await harness.clock.advance(MINUTE)
    assert len(harness.model.requests) == 1 and prompt(harness).count("(image/png)") == 3


@pytest.mark.parametrize(("target", "pictures"), [(1, 3), (2, 1)])
async def test_a_reply_to_an_album_brings_all_of_it(harness, ada, target, pictures):
    files = {n: attach(ada, picture((1, n)), "image/png") for n in (1, 2, 3)}
    for number, file in files.items():
        await ada.says("", id=f"part{number}", album="a", attachments=[file])
    await harness.clock.advance(MINUTE)
    await ada.says("which?", reply_to=Quote(id=f"part{target}", attachments=[files[target]]))
    assert prompt(harness).count("from an earlier message") == pictures
