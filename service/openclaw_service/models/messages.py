"""`anthropic-messages`: Anthropic's Messages API."""

import re

from pydantic_core import to_json

from openclaw_service.models.answer import AnswerReader, Ending, Json, count, own_cost, tool_call
from openclaw_service.models.endpoint import Endpoint
from openclaw_service.models.failures import Reported
from openclaw_service.models.request import (
    MESSAGES,
    SAMPLING,
    Params,
    arguments_of,
    images_of,
    replay_of,
    with_calls,
)
from openclaw_service.models.schemas import object_schema
from openclaw_store import Entry, ModelRequest, ToolCall, Usage

_HOST = "api.anthropic.com"
_BINDING_BETA = "thinking-binding-controls-2026-08-01"

# From 4.6, Claude takes an effort in place of a budget; after 4.6, no sampling settings.
_ADAPTIVE = re.compile(r"claude-[a-z]+-(?:4[-.][6-9]|[5-9])")
_FIRST_ADAPTIVE = re.compile(r"claude-[a-z]+-4[-.]6")
_ALWAYS_THINKS = re.compile(r"claude-(?:fable|mythos|(?:opus|sonnet)-(?:5[-.][5-9]|[6-9]))")

_MIN_BUDGET = 1024
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "adaptive": 8192}
_TOP_BUDGET = 16_384
_ANSWER_TOKENS = 8192

_ENDINGS: dict[str, Ending] = {
    "max_tokens": "length",
    "schema_enforcement_failed": "length",
    "model_context_window_exceeded": "context",
    "refusal": "filtered",
}
_THOUGHTS = ("thinking", "redacted_thinking")


def url(endpoint: Endpoint) -> str:
    return endpoint.url("messages", under=("v1",))


def headers(endpoint: Endpoint) -> dict[str, str]:
    fields = {"anthropic-version": "2023-06-01", **endpoint.headers}
    if endpoint.host == _HOST:
        betas = (fields.get("anthropic-beta"), _BINDING_BETA)
        fields["anthropic-beta"] = ",".join(filter(None, betas))
    return fields


def body(request: ModelRequest, endpoint: Endpoint) -> Json:
    model, params = request.model, Params(request)
    messages = _messages(request)
    if _ADAPTIVE.search(model.id):
        fields = _by_effort(request, params, endpoint)
        samples = request.thinking == "off" and _FIRST_ADAPTIVE.search(model.id) is not None
    else:
        fields = _by_budget(request, params, messages)
        samples = request.thinking == "off"
    fields |= {"model": model.id, "messages": messages, "stream": True}
    fields |= params.only(MESSAGES if samples else MESSAGES - SAMPLING)
    if params.stop:
        fields["stop_sequences"] = params.stop
    if request.tools:
        fields["tools"] = [
            {"name": name, "description": description, "input_schema": object_schema(parameters)}
            for name, description, parameters in request.tools
        ]
    if request.system.strip():
        fields["system"] = [{"type": "text", "text": request.system}]
    if marker := params.cache_control():
        # The system prompt is shared by an agent's sessions, and the end serves the next request.
        # The last request's end is marked again, since a cached prefix is sought 20 blocks back.
        ends = (message["content"][-1] for message in messages[::-2][:2])
        for block in (*fields.get("system", ()), *ends):
            block["cache_control"] = marker
    return fields | params.extra_body


def _by_effort(request: ModelRequest, params: Params, endpoint: Endpoint) -> Json:
    model, level = request.model, request.thinking
    fields: Json = {"max_tokens": params.max_tokens or _ANSWER_TOKENS + _TOP_BUDGET}
    if level == "off" and not model.reasoning:
        return fields
    if level == "off" and not _ALWAYS_THINKS.search(model.id):
        return fields | {"thinking": {"type": "disabled"}}
    fields["thinking"] = {"type": "adaptive", "display": "summarized"}
    if endpoint.host == _HOST:
        # Thinking is signed over all that precedes it, which compaction or a new prompt changes.
        fields["thinking"]["block_binding"] = {"prefix_mismatch_behavior": "drop_block"}
    if level == "xhigh" and _FIRST_ADAPTIVE.search(model.id):
        level = "high"
    if level != "adaptive":
        fields["output_config"] = {"effort": "low" if level in ("off", "minimal") else level}
    return fields


def _by_budget(request: ModelRequest, params: Params, messages: list[Json]) -> Json:
    wanted = 0 if request.thinking == "off" else _BUDGETS.get(request.thinking, _TOP_BUDGET)
    max_tokens = params.max_tokens or _ANSWER_TOKENS + wanted
    budget = min(wanted, max_tokens - _MIN_BUDGET)
    if budget < _MIN_BUDGET or _began_without_thinking(messages):
        return {"max_tokens": max_tokens}
    return {"max_tokens": max_tokens, "thinking": {"type": "enabled", "budget_tokens": budget}}


def _began_without_thinking(messages: list[Json]) -> bool:
    """A budget cannot be switched on inside a tool loop, such as one that another model began."""
    first = len(messages) - 1
    while first >= 2 and messages[first]["content"][0]["type"] == "tool_result":
        first -= 2
    return first < len(messages) - 1 and messages[first + 1]["content"][0]["type"] not in _THOUGHTS


def _messages(request: ModelRequest) -> list[Json]:
    messages: list[Json] = []
    for entry in request.entries:
        role = "assistant" if entry.role == "assistant" else "user"
        if not messages or messages[-1]["role"] != role:
            messages.append({"role": role, "content": []})
        messages[-1]["content"] += _blocks(entry, request)
    return messages


def _blocks(entry: Entry, request: ModelRequest) -> list[Json]:
    if entry.role == "tool":
        result = {"tool_use_id": entry.call_id, "content": entry.model_text}
        return [{"type": "tool_result", "is_error": entry.is_error, **result}]
    text: Json = {"type": "text", "text": entry.model_text}
    if entry.role == "user":
        images = [
            {"type": "image", "source": {"type": "base64", "media_type": mime, "data": content}}
            for mime, content in images_of(entry, request)
        ]
        return [*images, text]
    calls = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_of(call)}
        for call in entry.tool_calls
    ]
    if replayed := with_calls(replay_of(entry, request).get("blocks", []), calls, "tool_use"):
        return replayed
    return [text, *calls] if entry.model_text.strip() else calls


class _Block:
    def __init__(self, start: Json) -> None:
        self.start = start
        self.type: str = start["type"]
        self.pieces: list[str] = []
        self.signature: str = start.get("signature") or ""

    def call(self) -> ToolCall:
        arguments = "".join(self.pieces) or to_json(self.start.get("input") or {}).decode()
        return tool_call(self.start.get("id"), self.start.get("name"), arguments)

    def whole(self) -> Json | None:
        """The block as it is sent back. None for one that the provider would reject."""
        text = "".join(self.pieces)
        match self.type:
            case "text" if text.strip():
                return {"type": "text", "text": text}
            case "thinking" if self.signature:
                return {"type": "thinking", "thinking": text, "signature": self.signature}
            case "redacted_thinking":
                return self.start
            case "tool_use":
                return {"type": "tool_use"}  # only its place: the entry has the call
        return None


class MessagesReader(AnswerReader):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int, _Block] = {}
        self._counts: Json = {}

    def read(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_delta":
                self._read_piece(self._blocks[event["index"]], event["delta"])
            case "content_block_start":
                self._begin(event["index"], event["content_block"])
            case "message_start":
                self._read_usage(event["message"].get("usage"))
            case "message_delta":
                self._read_end(event.get("usage"), event["delta"].get("stop_reason"))
            case "message":  # not streamed
                for index, block in enumerate(event["content"]):
                    self._begin(index, block)
                self._read_end(event.get("usage"), event.get("stop_reason") or "end_turn")
                self.closed = True
            case "message_stop":
                self.closed = True
            case kind if kind == "error" or event.get("error"):
                raise Reported(event)

    def _begin(self, index: int, start: Json) -> None:
        block = self._blocks[index] = _Block(start)
        self.calling |= block.type == "tool_use"
        self.keep(start)
        if block.type != "text":
            self.work()
        self._read_piece(block, start)

    def _read_end(self, usage: Json | None, reason: str | None) -> None:
        self._read_usage(usage)
        if reason:
            self.ending = _ENDINGS.get(reason, "complete")

    def _read_piece(self, block: _Block, delta: Json) -> None:
        if piece := delta.get("text"):
            self.say(piece)
        elif piece := delta.get("thinking"):
            self.think(piece)
        elif piece := delta.get("partial_json"):
            self.work(piece)
        if piece:
            block.pieces.append(piece)
        if signature := delta.get("signature"):
            self.work(signature)
            block.signature = signature

    def _read_usage(self, usage: Json | None) -> None:
        """The counts are running totals, and a later event may leave some out."""
        counts = self._counts
        fresh = {name: value for name, value in (usage or {}).items() if value}
        self.keep(fresh)
        counts |= fresh
        if counts:
            self.usage = Usage(
                count(counts, "input_tokens"),
                count(counts, "output_tokens"),
                count(counts, "cache_read_input_tokens"),
                count(counts, "cache_creation_input_tokens"),
                count(counts.get("output_tokens_details"), "thinking_tokens"),
                own_cost(counts),
            )

    def calls(self) -> list[ToolCall]:
        return [block.call() for block in self._blocks.values() if block.type == "tool_use"]

    def replay(self) -> Json:
        """All the blocks: thinking must come back unchanged, and in its place among the rest."""
        blocks = [whole for block in self._blocks.values() if (whole := block.whole())]
        return {"blocks": blocks} if any(block["type"] in _THOUGHTS for block in blocks) else {}
