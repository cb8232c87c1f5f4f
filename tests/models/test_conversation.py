"""What holds on all three protocols when things go well."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from openclaw_store.agent.model import Text, Working
from openclaw_store.values.inbound import Media
from openclaw_store.values.transcript import Entry, ToolCall, Usage
from tests.models.calls import CALL, QUESTION, RESULT, WEATHER, as_the_sdk_reads, request
from tests.models.server import Refusal, frame
from tests.models.streams import STREAMS, chunk, whole_answer

PHOTO = Media("abc.png", "image/png")


async def test_an_answer_comes_with_its_reasoning_and_its_usage(ask, stream):
    outcome = await ask(stream("맑음 ☀", thought="Look outside."))
    assert (outcome.text, outcome.reasoning, outcome.error) == ("맑음 ☀", "Look outside.", None)
    assert outcome.usage == Usage(input=30, output=20, cache_read=60, cache_write=10, reasoning=5)


async def test_text_arrives_before_the_answer_ends(providers, server, stream):
    whole, go_on = stream("Hi"), asyncio.Event()
    cut = next(at for at, event in enumerate(whole) if b'"H"' in frame(event)) + 1
    server.replies.append([*whole[:cut], go_on, *whole[cut:]])
    events = providers.stream(request())
    assert await anext(event async for event in events if event != Working()) == Text("H")
    go_on.set()
    assert Text("i") in [event async for event in events]


@pytest.mark.parametrize("api", ["openai-completions"])
async def test_a_long_stream_arrives_whole_and_its_connection_is_kept(ask, stream, server):
    pause = SimpleNamespace(wait=lambda: asyncio.sleep(0.001))
    pieces = [step for number in range(200) for step in (chunk(content=f"{number} "), pause)]
    outcome = await ask([*pieces, *stream("done")])
    assert outcome.text.split() == [*map(str, range(200)), "done"]
    assert (await ask(stream("Hi"))).text == "Hi"
    assert len({asked.client_port for asked in server.asked}) == 1


async def test_a_tool_call_is_put_together_and_counts_as_progress(ask, stream):
    outcome = await ask(stream(call=CALL), tools=[WEATHER])
    assert outcome.calls == [CALL]
    assert outcome.all(Working)


async def test_keep_alives_and_empty_deltas_are_no_progress(ask, stream):
    noise = [b": ping\n\n", {"type": "ping"}, b"data:\n\n", {"choices": [{"delta": {}}]}]
    outcome = await ask([*stream(ending=None), *noise])
    assert [event for event in outcome.events if not isinstance(event, Usage)] == []


async def test_a_full_request_is_one_that_the_sdk_would_have_sent(ask, stream, server, api):
    first = await ask(stream("Wait.", thought="Hm." * (api != "openai-completions"), call=CALL))
    history = [
        Entry("user", "Look", prompt="Ada: Look", media=(PHOTO, Media("gone.png", "image/png"))),
        Entry("assistant", "A cloud."),
        QUESTION,
        first.entry,
        RESULT._replace(is_error=True),
        Entry("user", "And tomorrow?"),
    ]
    params = {"maxTokens": 9000, "serviceTier": "auto", "stop": "END", "cacheRetention": "long"}
    images = {PHOTO.file: b"pixels"}
    await ask(
        stream("Rain"), *history, tools=[WEATHER], thinking="low", images=images, params=params
    )
    assert as_the_sdk_reads(api, server.body) == server.body
    sent = json.dumps(server.body)
    for part in ("Be brief.", "Ada: Look", "A cloud.", "Seoul", "Sunny", "tomorrow", "9000"):
        assert part in sent
    assert sent.count("cGl4ZWxz") == sent.count("image/png") == 1


async def test_reasoning_goes_back_only_to_the_model_that_made_it(ask, stream, server):
    first = await ask(stream(thought="SEALED", call=CALL))
    await ask(stream("Sunny"), QUESTION, first.entry, RESULT)
    assert "SEALED" in json.dumps(server.body)
    await ask(stream("Sunny"), QUESTION, first.entry, RESULT, model="another")
    assert "SEALED" not in json.dumps(server.body)
    assert "Seoul" in json.dumps(server.body)


async def test_a_replayed_call_has_the_id_that_the_history_gave_it(ask, stream, server):
    first = await ask(stream(thought="SEALED", call=CALL))
    entry = first.entry._replace(tool_calls=(CALL._replace(id="repaired"),))
    await ask(stream("Sunny"), QUESTION, entry, RESULT._replace(call_id="repaired"))
    sent = json.dumps(server.body)
    assert (sent.count("repaired"), CALL.id in sent, "SEALED" in sent) == (2, False, True)


@pytest.mark.parametrize("arguments", ['{"city": "Se', "[1]", "", '{"city": NaN}'])
async def test_malformed_arguments_do_not_poison_the_history(ask, stream, server, arguments):
    def history(arguments):
        call = ToolCall(CALL.id, CALL.name, arguments)
        return QUESTION, Entry("assistant", " ", tool_calls=(call,)), RESULT

    await ask(stream("Sorry"), *history(arguments))
    await ask(stream("Sorry"), *history("{}"))
    assert server.asked[0].body == server.asked[1].body
    assert '" "' not in json.dumps(server.body)


@pytest.mark.parametrize("api", list(STREAMS)[1:])
async def test_a_stale_signature_is_left_out_so_that_the_session_goes_on(ask, stream, server):
    first = await ask(stream("Sunny", thought="Hm."))
    server.replies.append(Refusal(400, {"error": {"message": "Invalid `signature` in block"}}))
    outcome = await ask(stream("Rain"), QUESTION, first.entry, QUESTION, thinking="low")
    assert outcome.text == "Rain"
    assert ["SEALED" in json.dumps(asked.body) for asked in server.asked[1:]] == [True, False]


async def test_an_answer_that_is_not_streamed_is_read_all_the_same(ask, api):
    outcome = await ask(Refusal(200, json.dumps(whole_answer(api, "Wait.", CALL), indent=2)))
    assert (outcome.text, outcome.error, outcome.usage.output) == ("Wait.", None, 20)
    assert [json.loads(call.arguments) for call in outcome.calls] == [{"city": "Seoul"}]


async def test_the_output_limit_leaves_room_for_the_prompt(ask, stream, server):
    await ask(stream("Hi"), Entry("user", "word " * 30_000), params={"maxTokens": 200_000})
    [limit] = [value for name, value in server.body.items() if name.startswith("max_")]
    assert 100_000 < limit <= 200_000 - 30_000


async def test_a_tool_with_alternatives_at_the_top_keeps_all_its_arguments(ask, stream, server):
    by_id = {"properties": {"page_id": {"type": "string"}}, "required": ["page_id"]}
    by_title = {"properties": {"title": {"type": "string"}}}
    schema = {"$defs": {"ById": by_id}, "anyOf": [{"$ref": "#/$defs/ById"}, by_title]}
    await ask(stream("Hi"), tools=[WEATHER._replace(parameters=schema)])
    [tool] = server.body["tools"]
    sent = tool.get("input_schema") or tool.get("function", tool)["parameters"]
    assert sent.keys() == {"$defs", "type", "properties"}
    assert sent["properties"].keys() == {"page_id", "title"}


async def test_params_are_translated_and_unknown_ones_are_reported(ask, stream, server, caplog):
    unknown = f"fastMode{stream.__name__}"
    params = {"temperature": 0, "topP": 0.5, unknown: True, "extraBody": {"min_p": 0.1}}
    await ask(stream("Hi"), params=params)
    assert {"temperature": 0, "top_p": 0.5, "min_p": 0.1}.items() <= server.body.items()
    assert "fast" not in json.dumps(server.body)
    assert f"params.{unknown} is unknown" in caplog.text
