"""The examples work, and the manual shows them as they are."""

import json
import re
from pathlib import Path
from typing import get_args

import pytest
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

import openclaw_store
from openclaw_service.plugins import load_parts
from openclaw_store import Config
from tests.examples import console_gateway, pydantic_ai_agent
from tests.models.server import FakeProvider

HERE = Path(__file__).parent


def completion(finish_reason, **delta):
    return [{"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}]


async def test_the_console_gateway_calls_its_tool_and_remembers(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    roll = {"index": 0, "id": "1", "function": {"name": "roll", "arguments": '{"sides": 1}'}}
    async with FakeProvider() as provider:
        config = {
            "models": {"providers": {"local": {"baseUrl": provider.url}}},
            "agents": {"defaults": {"model": "local/small"}},
            "channels": {"console": {"allowFrom": ["me"]}},
        }
        Path("config.json5").write_text(json.dumps(config))
        provider.replies += [
            completion("tool_calls", tool_calls=[roll]),
            completion("stop", content="You rolled 1."),
            completion("stop", content="Still 1."),
        ]
        await console_gateway.main("Roll a d1")
        await console_gateway.main("What was it?")
    assert capsys.readouterr().out == "You rolled 1.\nStill 1.\n"
    assert [m["content"] for m in provider.body["messages"] if m["role"] == "tool"] == ["1"]


async def shopkeeper(messages, info):
    last = messages[-1].parts[-1]
    if last.part_kind == "tool-return":
        return ModelResponse([TextPart(f"We have {last.content}.")])
    if "chain" in last.content:
        return ModelResponse([ToolCallPart("in_stock", {"part": "chain"})])
    return ModelResponse([TextPart(f"I said: {messages[-2].text}")])


async def test_the_pydantic_ai_agent_uses_its_tool_and_the_stored_history(start, monkeypatch):
    monkeypatch.setattr(pydantic_ai_agent.shop, "model", FunctionModel(shopkeeper))
    harness = await start(**load_parts("tests.examples.pydantic_ai_agent:parts", Config()))
    ada = harness.person("ada")
    await harness.gateway.outcome((await ada.says("Any chains?")).id)
    await harness.clock.advance()
    await harness.crash_and_restart()
    result = await harness.gateway.outcome((await ada.says("Sorry?")).id)
    assert result.reply == "I said: We have 4."
    assert harness.sql("SELECT min(output_tokens) > 0 FROM v_runs") == [1]


@pytest.mark.parametrize("name", ["console_gateway.py", "pydantic_ai_agent.py"])
def test_the_manual_shows_the_example_as_it_is(name):
    code = (HERE / name).read_text().split("\n\n", 1)[1]
    assert f"```python\n{code}```" in (HERE.parents[1] / "docs" / "library.md").read_text()


def test_the_types_that_the_manual_names_and_the_feed_yields_are_public():
    manual = (HERE.parents[1] / "docs" / "library.md").read_text()
    named = set(re.findall(r"`((?:[A-Z][a-z]+)+)[`(]", manual)) - {"None"}
    yielded = {kind.__name__ for kind in get_args(openclaw_store.FeedEvent)}
    assert named | yielded <= set(openclaw_store.__all__)
