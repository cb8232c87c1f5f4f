"""Tool calls, from the model's request to what the chat and the transcript get."""

import asyncio
import json
import sys

import pytest

from openclaw_store.agent.functions import tool
from openclaw_store.agent.tool import ToolContext, ToolResult
from openclaw_store.clock import SECOND
from openclaw_store.values.inbound import File
from openclaw_store.values.transcript import ToolCall
from tests.agent.scripts import call, config, photo, results_in, text_of

BY_TOOL = {"messages": {"visibleReplies": "message_tool"}}


async def add(a: int, b: int) -> int:
    return a + b


async def fail():
    raise OSError(f"no access with sk-{'k' * 30}")


def leave():
    sys.exit(3)


async def give_up():
    raise asyncio.CancelledError


async def speak():
    return File(b"sound", "audio/ogg", "hello.ogg")


async def test_a_result_goes_back_to_the_model_and_only_the_answer_to_the_chat(start):
    harness = await start(tools=[add])
    harness.model.will("Let me see.", call("add", a=2, b=3))
    harness.model.will("Five.")
    ada = harness.person("ada")
    await ada.says("2 + 3?")
    assert ada.replies == ["Five."]
    assert harness.sql("SELECT role, content FROM v_transcript") == [
        ("user", "2 + 3?"),
        ("assistant", "Let me see."),
        ("tool", "5"),
        ("assistant", "Five."),
    ]


@pytest.mark.parametrize(
    ("bad_call", "told"),
    [
        (call("nothing"), "no tool named 'nothing'. Available: add, fail"),
        (call(""), "no tool named ''"),
        (ToolCall("", "add", '{"a": 1,'), "not JSON"),
        (ToolCall("", "add", "[1, 2]"), "must be a JSON object"),
        (ToolCall("", "add", '{"a":' * 65 + "1" + "}" * 65), "more than 64 levels"),
        (ToolCall("", "add", "[" * 100_000), "more than 64 levels"),
        (call("add", a="x", b=1), "a: Input should be a valid integer"),
        (call("fail"), "OSError: no access with [redacted]"),
        (call("leave"), "SystemExit: 3"),
        (call("give_up"), "cancelled"),
    ],
)
async def test_a_call_that_goes_wrong_tells_the_model_and_the_run_goes_on(start, bad_call, told):
    harness = await start(tools=[add, fail, leave, give_up])
    harness.model.will(bad_call)
    ada = harness.person("ada")
    await ada.says("go")
    assert told in results_in(harness.model.requests[1])[0]
    assert ada.replies == ["re: go"]


async def test_calls_with_missing_or_repeated_ids_each_get_their_own_result(start):
    harness = await start(tools=[add])
    harness.model.will(*(call("add", id, a=n, b=0) for n, id in enumerate(["x", "x", "", ""])))
    harness.model.will(call("add", "x", a=4, b=0))
    await harness.person("ada").says("go")
    assert results_in(harness.model.requests[-1]) == ["0", "1", "2", "3", "4"]
    assert harness.sql("SELECT count(DISTINCT call_id) FROM v_transcript") == [5]


async def test_a_tool_that_ignores_its_timeout_does_not_hold_the_run(start):
    release = asyncio.Event()

    async def stubborn():
        try:
            await release.wait()
        except asyncio.CancelledError:
            await release.wait()

    harness = await start(tools=[stubborn])
    harness.model.will(call("stubborn"))
    ada = harness.person("ada")
    await ada.says("go")
    await harness.clock.advance(60 * SECOND - 1)
    assert ada.replies == []
    await harness.clock.advance(1)
    assert "timed out after 60 s" in results_in(harness.model.requests[1])[0]
    assert ada.replies == ["re: go"]
    release.set()


async def test_a_huge_result_is_cut_with_a_marker_and_its_details_reach_no_model(start):
    def dump():
        return ToolResult(f"start{'x' * 1_000_000}end", {"status": "ok", "blob": "zq" * 2_500_000})

    harness = await start(tools=[dump])
    harness.model.will(call("dump"))
    ada = harness.person("ada")
    for text in ("go", "again", "/compact"):
        await ada.says(text)
    [result] = results_in(harness.model.requests[1])
    assert result.startswith("start") and result.endswith("end") and "characters cut" in result
    assert len(result) < 65_000
    assert len(harness.model.requests) == 4 and "zq" not in repr(harness.model.requests)
    [details] = harness.sql("SELECT details FROM v_transcript WHERE role = 'tool'")
    assert json.loads(details).items() >= {("persistedDetailsTruncated", True), ("status", "ok")}


async def test_a_configured_secret_is_masked_in_details(start):
    settings = config()
    settings["models"]["providers"]["acme"]["apiKey"] = "opensesame"
    harness = await start(
        settings, tools=[tool(lambda: ToolResult("ok", ["opensesame"]), name="f")]
    )
    harness.model.will(call("f"))
    await harness.person("ada").says("go")
    assert harness.sql("SELECT details FROM v_transcript WHERE role = 'tool'") == ['["[redacted]"]']


@pytest.mark.parametrize("name", ["add", "fail", "nothing"])
async def test_a_model_that_never_stops_calling_meets_the_step_limit(start, name):
    harness = await start(config(maxModelCalls=3), tools=[add, fail])
    for _ in range(3):
        harness.model.will(call(name, "same", a=1, b=1))
    ada = harness.person("ada")
    await ada.says("go")
    assert len(harness.model.requests) == 3
    assert harness.sql("SELECT role FROM v_transcript") == ["user", *["assistant", "tool"] * 3]
    await ada.says("hello")
    notice, answer = ada.replies
    assert "could not work out an answer" in notice and answer.endswith("hello")


async def test_a_denied_tool_is_neither_offered_nor_run(start):
    rules = {"tools": {"allow": ["a*", "fail"], "deny": ["FAIL"]}}
    harness = await start(rules, tools=[add, fail, speak])
    harness.model.will(call("fail"))
    await harness.person("ada").says("go")
    assert [spec.name for spec in harness.model.requests[0].tools] == ["add"]
    assert "no tool named 'fail'" in results_in(harness.model.requests[1])[0]


@pytest.mark.parametrize("answer", ["NO_REPLY", ""])
async def test_a_tools_file_is_delivered_even_when_the_model_says_nothing(start, answer):
    harness = await start(tools=[speak])
    harness.model.will(call("speak"))
    harness.model.will(answer)
    ada = harness.person("ada")
    await ada.says("say hello")
    assert [(b.text, b.message.file.content) for b in ada.bubbles] == [("", b"sound")]


async def test_one_sessions_slow_tool_holds_up_no_other_session(start):
    async def slow(context: ToolContext):
        await context.clock.sleep(30 * SECOND)

    harness = await start(BY_TOOL, tools=[slow])
    harness.model.script = lambda request: []
    ada, bob = harness.person("ada"), harness.person("bob")
    harness.model.will(call("slow"), call("message", action="send", text="for Ada"))
    await ada.says("go")
    harness.model.will(call("message", action="send", text="for Bob"))
    await bob.says("hi")
    assert (ada.replies, bob.replies) == ([], ["for Bob"])
    await harness.clock.advance(30 * SECOND)
    assert (ada.replies, bob.replies) == (["for Ada"], ["for Bob"])


async def test_in_message_tool_mode_only_what_the_tool_sends_is_seen(start):
    harness = await start(BY_TOOL, tools=[speak])
    harness.model.will(call("speak"))
    harness.model.will(call("message", action="send", text="Here.", media=["hello.ogg"]))
    harness.model.will("private")
    ada = harness.person("ada", group="team")
    await ada.says("say hello", mentioned=True)
    assert [b.message.file.content if b.message.file else b.text for b in ada.bubbles] == [
        "Here.",
        b"sound",
    ]
    assert "NO_REPLY" not in text_of(harness.model.requests[0])


async def test_the_message_tool_sends_no_path_and_no_file_of_another_session(start):
    harness = await start(BY_TOOL)
    ada, bob = harness.person("ada"), harness.person("bob")
    await bob.says("mine", **photo(harness))
    [bobs_file] = harness.gateway.files.folder.iterdir()
    names = [str(harness.database), str(bobs_file), bobs_file.name, "https://a.invalid/b.png", 7]
    harness.model.will(*(call("message", action="send", text="x", media=[n]) for n in names))
    await ada.says("send me things")
    assert ada.bubbles == []
    assert [r[:16] for r in results_in(harness.model.requests[-1])] == ["Nothing was sent"] * 5


async def test_with_the_message_tool_denied_replies_are_automatic(start):
    harness = await start(BY_TOOL | {"tools": {"deny": ["message"]}})
    ada = harness.person("ada")
    await ada.says("hello")
    assert ada.replies == ["re: hello"] and harness.model.requests[0].tools == ()


@pytest.mark.parametrize(
    ("last_words", "replies"), [("Done.", ["Wait.", "Done."]), ("", ["Wait."])]
)
async def test_the_message_tool_works_unlisted_where_replies_are_automatic(
    start, last_words, replies
):
    harness = await start()
    harness.model.will(call("message", action="send", text="Wait."))
    harness.model.will(last_words)
    ada = harness.person("ada")
    await ada.says("go")
    assert ada.replies == replies
    assert not harness.model.requests[0].tools


@pytest.mark.parametrize("files", [File(b"a", "text/plain"), [File("a", "text/plain")]])
async def test_malformed_files_fail_the_call_and_not_the_run(start, files):
    async def export() -> ToolResult:
        return ToolResult("Exported.", files=files)

    harness = await start(tools=[export])
    harness.model.will(call("export"))
    ada = harness.person("ada")
    await ada.says("go")
    assert "must be a list of File" in results_in(harness.model.requests[1])[0]
    assert ada.replies == ["re: go"]
