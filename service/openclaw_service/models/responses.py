"""`openai-responses`: OpenAI's Responses API, with nothing stored on its side."""

from openclaw_service.models.answer import AnswerReader, Json, openai_usage, tool_call
from openclaw_service.models.endpoint import Endpoint
from openclaw_service.models.failures import Reported
from openclaw_service.models.request import (
    RESPONSES,
    Params,
    arguments_text,
    image_urls,
    openai_effort,
    replay_of,
    with_calls,
)
from openclaw_service.models.schemas import function_of
from openclaw_store import Entry, ModelRequest, ToolCall

_MIN_OUTPUT_TOKENS = 16


def url(endpoint: Endpoint) -> str:
    return endpoint.url("responses")


def body(request: ModelRequest, endpoint: Endpoint) -> Json:
    params = Params(request)
    fields: Json = {
        "model": request.model.id,
        "input": [item for entry in request.entries for item in _items(entry, request)],
        "stream": True,
        "store": False,
        **params.for_openai(RESPONSES, request, endpoint),
    }
    if request.system:
        fields["instructions"] = request.system
    if request.tools:
        # Strict is the default here, and it would make every optional argument required.
        fields["tools"] = [
            {"type": "function", "strict": False, **function_of(tool)} for tool in request.tools
        ]
    if params.max_tokens:
        fields["max_output_tokens"] = max(params.max_tokens, _MIN_OUTPUT_TOKENS)
    if effort := openai_effort(request):
        fields["reasoning"] = {"effort": effort}
    if request.thinking != "off":
        fields.setdefault("reasoning", {})["summary"] = "auto"
        fields["include"] = ["reasoning.encrypted_content"]
    return fields | params.extra_body


def _items(entry: Entry, request: ModelRequest) -> list[Json]:
    if entry.role == "tool":
        return [
            {"type": "function_call_output", "call_id": entry.call_id, "output": entry.model_text}
        ]
    if entry.role == "user":
        content: list[Json] = [{"type": "input_text", "text": entry.model_text}]
        for url in image_urls(entry, request):
            content.append({"type": "input_image", "image_url": url, "detail": "auto"})
        return [{"type": "message", "role": "user", "content": content}]
    calls = [
        {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": arguments_text(c)}
        for c in entry.tool_calls
    ]
    if replayed := with_calls(replay_of(entry, request).get("output", []), calls, "function_call"):
        return replayed
    if not entry.model_text.strip():
        return calls
    return [{"type": "message", "role": "assistant", "content": entry.model_text}, *calls]


class ResponsesReader(AnswerReader):
    def __init__(self) -> None:
        super().__init__()
        self._output: list[Json] = []
        # What to put before the next piece, if it begins another message or summary.
        self._text_gap = self._thought_gap = ""

    def read(self, event: Json) -> None:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta" if event["delta"]:
                self.say(self._text_gap + event["delta"])
                self._text_gap = ""
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                if event["delta"]:
                    self.think(self._thought_gap + event["delta"])
                    self._thought_gap = ""
            case "response.reasoning_summary_text.done":
                self._thought_gap = "\n\n"
            case "response.function_call_arguments.delta" if event["delta"]:
                self.work()
            case "response.output_item.added":
                self.calling |= event["item"]["type"] == "function_call"
                self.work()
            case "response.output_item.done":
                self.work(event["item"])
                self._output.append(event["item"])
                if event["item"]["type"] == "message" and self._spoke:
                    self._text_gap = "\n\n"
            case "response.completed" | "response.incomplete" | "response.failed":
                self._read_end(event["type"], event["response"])
            case kind if kind == "error" or event.get("error"):
                raise Reported(event)
            case None if "output" in event:  # not streamed
                self._read_end(f"response.{event.get('status')}", event)

    def _read_end(self, kind: str, response: Json) -> None:
        if usage := response.get("usage"):
            self.usage = openai_usage(usage)
        if kind == "response.failed":
            raise Reported(response.get("error") or "the response failed")
        self.closed = True
        self._output = self._output or response.get("output") or []
        self.calling |= any(item["type"] == "function_call" for item in self._output)
        if not self._spoke:  # the server sent no deltas
            messages = (item for item in self._output if item["type"] == "message")
            parts = (part for message in messages for part in message["content"])
            self.say("\n\n".join(filter(None, (p.get("text") or p.get("refusal") for p in parts))))
        reason = (response.get("incomplete_details") or {}).get("reason")
        if reason == "content_filter":
            self.ending = "filtered"
        elif kind == "response.incomplete" or any(
            item.get("status") == "incomplete" for item in self._output
        ):
            self.ending = "length"
        else:
            self.ending = "complete"

    def calls(self) -> list[ToolCall]:
        return [
            tool_call(item.get("call_id"), item.get("name"), item.get("arguments"))
            for item in self._output
            if item["type"] == "function_call"
        ]

    def replay(self) -> Json:
        """The whole output: reasoning is accepted only together with the items that it led to."""
        thoughts = [item for item in self._output if item["type"] == "reasoning"]
        if not all(item.get("encrypted_content") for item in thoughts):
            return {}
        needed = thoughts or any(item.get("phase") for item in self._output)
        return {"output": self._output} if needed else {}
