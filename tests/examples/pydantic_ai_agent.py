"""A pydantic-ai agent behind the gateway: `openclaw-store serve --app pydantic_ai_agent:parts`."""

from collections.abc import AsyncIterator

import pydantic_ai
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, TextPart

from openclaw_service.plugins import Parts
from openclaw_store import Agent, AgentEvent, Config, Entry, Text, Turn, Usage

shop = pydantic_ai.Agent(
    "openai:gpt-5.2", instructions="You answer for a bike shop.", defer_model_check=True
)


@shop.tool_plain
def in_stock(part: str) -> int:
    """How many of a part the shop has."""
    return {"chain": 4, "bell": 12}.get(part, 0)


class Shop(Agent):
    resumable = True  # its only tool reads, so a turn is safe to run again after a crash

    async def run(self, turn: Turn) -> AsyncIterator[AgentEvent]:
        history = [as_message(entry) for entry in turn.history if entry.role != "tool"]
        result = await shop.run(turn.text, message_history=history)
        yield Text(result.output)
        yield Usage(input=result.usage.input_tokens, output=result.usage.output_tokens)


def as_message(entry: Entry) -> ModelMessage:
    if entry.role == "assistant":
        return ModelResponse([TextPart(entry.content)])
    return ModelRequest.user_text_prompt(entry.model_text)


def parts(config: Config) -> Parts:
    return {"agent": Shop()}
