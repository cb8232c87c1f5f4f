"""Typed Python functions as tools."""

import threading
from datetime import date
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from openclaw_store.agent.functions import tool
from openclaw_store.agent.tool import ToolContext, ToolError, ToolResult
from openclaw_store.errors import ConfigError
from openclaw_store.values.inbound import File, Route

CONTEXT = ToolContext(Route("sms", "default", "7"), None, False, "main", "agent:main:main", "1")


class Guest(BaseModel):
    name: str


@tool(idempotent=True, timeout_ms=5)
async def book(
    day: date, guest: Guest, context: "ToolContext", seats: Annotated[int, Field(gt=0)] = 2
) -> str:
    """Book a table."""
    return f"{seats} for {guest.name} on {day:%A}, asked by {context.route.channel}"


def test_the_schema_comes_from_the_signature_and_hides_the_context():
    assert (book.spec.name, book.spec.description) == ("book", "Book a table.")
    assert list(book.spec.parameters["properties"]) == ["day", "guest", "seats"]
    assert book.spec.parameters["required"] == ["day", "guest"]
    assert (book.idempotent, book.timeout_ms) == (True, 5)


async def test_arguments_arrive_as_the_annotated_types():
    result = await book.call({"day": "2027-01-01", "guest": {"name": "Ada"}}, CONTEXT)
    assert result.content == "2 for Ada on Friday, asked by sms"


async def test_the_model_is_told_what_is_wrong_and_cannot_forge_the_context():
    with pytest.raises(ToolError) as caught:
        await book.call({"day": "2027-01-01", "guest": {}, "seats": 0, "context": {}}, CONTEXT)
    assert all(f"{name}: " in str(caught.value) for name in ("guest.name", "seats", "context"))


async def test_a_plain_function_runs_off_the_event_loop_and_can_still_be_called():
    @tool
    def where(json: str, model_config: int = 1, _hint: str = "") -> list[object]:
        return [json, model_config, threading.current_thread() is threading.main_thread()]

    assert (await where.call({"json": "x"}, CONTEXT)).content == '["x",1,false]'
    assert where("x") == ["x", 1, True]


@pytest.mark.parametrize(
    ("value", "result"),
    [
        (None, ToolResult("Done.")),
        (Guest(name="Ada"), ToolResult('{"name":"Ada"}')),
        (File(b"x", "audio/ogg"), ToolResult("", files=(File(b"x", "audio/ogg"),))),
        (ToolResult("ok", {"rows": 3}), ToolResult("ok", {"rows": 3})),
    ],
)
async def test_what_a_function_returns_becomes_a_result(value, result):
    assert await tool(lambda: value, name="give").call({}, CONTEXT) == result


def takes_any(*words: str): ...
def takes_a_thread(thread: threading.Thread): ...


@pytest.mark.parametrize(
    ("function", "cure"),
    [(lambda: 1, "name="), (takes_any, "passed by name"), (takes_a_thread, "annotate")],
)
def test_a_function_that_cannot_be_a_tool_is_refused_with_the_cure(function, cure):
    with pytest.raises(ConfigError, match=cure):
        tool(function)
