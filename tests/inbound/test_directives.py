from collections import namedtuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openclaw_store import RunError
from openclaw_store.config import Policies, parse_config
from openclaw_store.config.policy import NO_OVERRIDES, Overrides
from openclaw_store.inbound.commands import Command, Interpreter
from openclaw_store.values.access import AccessDecision
from openclaw_store.values.inbound import Attachment
from tests.agent.scripts import config, with_fallback
from tests.inbound.looking import MODELS, answer, prompt

POLICIES = Policies(parse_config(MODELS))


Intent = namedtuple("Intent", "command text overrides", defaults=[NO_OVERRIDES])


def read(text, authority="full", chat_type="direct"):
    interpreter = Interpreter(AccessDecision(authority=authority), chat_type, "main", POLICIES)
    if command := interpreter.command(text.strip()):
        return Intent(command, text)
    prompt = interpreter.prompt(text)
    return Intent(None, prompt.text, prompt.overrides)


@pytest.fixture
async def ada(start):
    return (await start(MODELS)).person("ada")


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("/status", Command("status")),
        ("  /STATUS\n", Command("status")),
        ("/compact: keep\nnames", Command("compact", "keep\nnames")),
        ("/stop right now", Command("stop", "right now")),
        ("/t:high", Command("think", "high")),
        ("/thinking: high", Command("think", "high")),
        ("/think\u00a0high", Command("think", "high")),
        ("/new\u3000こんにちは", Command("new", "こんにちは")),
        ("/reason", Command("reasoning")),
        ("/queue collect cap=3", Command("queue", "collect cap=3")),
        ("/think /v on", Command("think", more=(("verbose", "on"),))),
        ("/think hard about it", Command("think", "hard")),
    ],
)
def test_a_command_is_a_name_and_its_arguments(text, command):
    assert read(text).command == command


@pytest.mark.parametrize(
    "text",
    [
        "/usr/bin/env is missing",
        "/new/york",
        "/shrug",
        "/statuses",
        "/status@other_bot",
        "/help me write a poem",
        "please /stop",
        "what does /think do?",
        "see https://example.org/think high",
        "run `cmd /v on` now",
        "```\ncmd /v on\n```",
        "try /model nonesuch on it",
        "/reaſon on it",
        "  indented\n\n",
    ],
)
def test_other_text_is_left_exactly_as_written(text):
    assert read(text) == Intent(None, text, NO_OVERRIDES)


@pytest.mark.parametrize(
    ("text", "rest", "overrides"),
    [
        ("/think high why?", "why?", Overrides(thinking="high")),
        ("/think high, why?", "why?", Overrides(thinking="high")),
        ("why /think x-high not?", "why not?", Overrides(thinking="xhigh")),
        ("why? /t highest /v full", "why?", Overrides(thinking="high", verbose="full")),
        ("/think low\n    a = 1\n    b", "    a = 1\n    b", Overrides(thinking="low")),
        ("/think max collect stamps", "collect stamps", Overrides(thinking="max")),
        ("/model max hi", "hi", Overrides(model="lab/big")),
        ("/model default hi", "hi", Overrides(unset=("model",))),
        ("/queue interrupt cap:2 hi", "hi", Overrides(queue_mode="interrupt", queue_cap=2)),
    ],
)
def test_a_directive_beside_text_is_taken_out_of_it(text, rest, overrides):
    assert read(text) == Intent(None, rest, overrides)


def test_a_directive_that_is_not_allowed_stays_in_the_text():
    assert read("/think high hi", "guest") == Intent(None, "/think high hi")
    assert read("/think hard hi", "guest") == Intent(None, "/think hard hi")
    mixed = read("/think high /model max hi", "member", "group")
    assert mixed == Intent(None, "/model max hi", Overrides(thinking="high"))
    assert not read("/think high /model max", "member", "group").command.authorised


@pytest.mark.parametrize(
    "text",
    [
        *("STOP!!!", "please   stop.", "stop don’t do anything", "esc", "Do not do that…"),
        *("Arrête !", "arre\u0302te", "停止。", "Стоп", "रुको।", "توقف؟", "멈춰", "hoer auf"),
        "/stop!",
    ],
)
def test_stop_words_ignore_case_spacing_and_final_punctuation(text):
    assert read(text).command == Command("stop", bare=True)
    assert read(text, "none") == Intent(None, text)


@pytest.mark.parametrize("text", ["stop the music", "don't stop", "stopping", "", "!"])
def test_a_stop_word_must_be_the_whole_message(text):
    assert read(text).command is None


PIECES = [*"/: \n`,ßİ", "/think", "/queue", "/model", "/new", "high", "cap:", "1", "```", "stop"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_any_text_is_a_command_or_loses_only_directives(text):
    command, rest, overrides = read(text)
    if command or overrides == NO_OVERRIDES:
        assert rest == text
    else:
        letters = iter(text)
        assert rest and all(letter in letters for letter in rest)


async def test_alone_a_directive_is_stored_and_beside_text_it_lasts_one_message(ada):
    assert await answer(ada, "/think low /verbose on") == "Thinking: low\nVerbose: on"
    for text in ("/think high one", "two", "/think default three"):
        await ada.says(text)
    assert ada.harness.model.prompts == [["one"], ["two"], ["three"]]
    assert [request.thinking for request in ada.harness.model.requests] == ["high", "low", "off"]
    assert await answer(ada, "/think inherit") == "Thinking: off"


async def test_default_beside_text_sets_the_sessions_queue_mode_aside_for_that_message(ada):
    await ada.says("/queue interrupt")
    ada.harness.model.hold()
    await ada.says("one")
    await ada.says("/queue default two")
    assert ada.harness.sql("SELECT status FROM v_runs") == ["running"]
    await ada.says("three")
    assert ada.replies[-1] == "re: one + three"


async def test_default_beside_text_outlasts_a_crash_and_brings_the_fallbacks_back(start):
    harness = await start(with_fallback())
    ada = harness.person("ada")
    await ada.says("/model spare/small")
    harness.model.hold()
    await ada.says("/model default hello")
    harness.model.will(RunError("auth", "no key"))
    await harness.crash_and_restart()
    assert [request.model.id for request in harness.model.requests] == ["big", "big", "small"]


async def test_a_directive_as_a_caption_applies_to_its_file(ada):
    ada.channel.files["p"] = b"picture"
    await ada.says("/think high", attachments=[Attachment(ref="p", mime="image/png")])
    assert prompt(ada.harness).lstrip().startswith("[media attached: ")
    assert ada.harness.model.requests[0].thinking == "high"


async def test_a_directive_is_taken_out_of_a_text_that_keeps_its_mention(ada):
    await ada.says("so @bot /think high why?", body_for_commands="so  /think high why?")
    assert prompt(ada.harness) == "so @bot why?"


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("/think hard", "off, minimal, low, medium, high, xhigh, adaptive, max"),
        ("/think low /verbose loud", "off, on, full"),
        ("/usage lots", "off, tokens, full"),
        ("/model lab/secret", "lab/small, lab/big"),
        ("/model 3", "lab/small, lab/big"),
        ("/queue sideways", "steer, followup, collect, interrupt"),
        ("/queue collect debounce:61s", "60s"),
        ("/queue collect debounce:-1", "60s"),
        ("/queue cap:0", "1 to 1000"),
        ("/queue cap:1001", "1 to 1000"),
        ("/queue drop:all", "summarize, old, new"),
    ],
)
async def test_a_bad_value_gets_a_hint_and_changes_nothing(ada, text, hint):
    before = await answer(ada, "/status")
    assert hint in await answer(ada, text)
    assert await answer(ada, "/status") == before


async def test_a_model_that_cannot_think_has_only_the_level_off(start):
    ada = (await start(config({"reasoning": False}, thinkingDefault="low"))).person("ada")
    for text in ("/think high", "/think high why?"):
        assert "for this model. Use one of: off" in await answer(ada, text)
    assert await answer(ada, "/think off") == "Thinking: off"
    assert "Thinking: high" in await answer(ada, "/think high /model spare/small")
    for text in ("one", "/model default two"):
        await ada.says(text)
    assert [request.thinking for request in ada.harness.model.requests] == ["high", "off"]


async def test_without_a_value_a_directive_reports_the_current_one(ada):
    await ada.says("/reasoning stream")
    assert (await answer(ada, "/reasoning")).startswith("Reasoning: stream\n")


async def test_models_are_listed_pinned_and_unpinned(ada):
    for text in ("/models", "/model", "/model list", "/model status"):
        assert "Model: lab/small\n1. lab/small\n2. lab/big (max)\n" in await answer(ada, text)
    for name in ("2", "MAX", "big", "lab/big"):
        assert await answer(ada, f"/model {name}") == "Model: lab/big (pinned)"
        await ada.says("hello")
        assert await answer(ada, "/model default") == "Model: lab/small"
    assert {request.model.ref for request in ada.harness.model.requests} == {"lab/big"}


async def test_queue_options_add_up_until_they_are_cleared(ada):
    for text, shown in [
        ("collect debounce:0.5s cap:25 drop:old", "collect debounce:500ms cap:25 drop:old"),
        ("debounce=1m", "collect debounce:60000ms cap:25 drop:old"),
        ("steer+backlog debounce:0", "steer-backlog debounce:0ms cap:25 drop:old"),
        ("clear", "steer debounce:500ms cap:20 drop:summarize"),
    ]:
        assert await answer(ada, f"/queue {text}") == f"Queue: {shown}"
