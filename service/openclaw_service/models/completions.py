"""`openai-completions`: Chat Completions, which Gemini, Ollama and most local servers speak."""

import hashlib
import re

from pydantic_core import to_json

from openclaw_service.models.answer import Answer, Ending, Json, openai_usage, tool_call
from openclaw_service.models.endpoint import Endpoint
from openclaw_service.models.failures import Reported
from openclaw_service.models.history import arguments_text, image_urls, replay_of
from openclaw_service.models.params import COMPLETIONS, Params, openai_effort
from openclaw_service.models.wire import Wire
from openclaw_store import Entry, ModelRequest, ToolCall

_FOLDERS = {"ollama": ("v1",), "google-generative-ai": ("v1beta", "openai")}
_OPENAI_REASONER = re.compile(r"gpt-[5-9]|o\d")
_MISTRAL = re.compile(r"(?:mis|mix|devs|codes|magis|minis|pix)tral", re.IGNORECASE)
_NEEDS_ITS_REASONING = re.compile(r"deepseek|kimi", re.IGNORECASE)
# Google's documented stand-in for the signature of a call that another model made.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}

_ENDINGS: dict[str, Ending] = {
    "length": "length",
    "model_length": "context",
    "content_filter": "refused",
}
_BROKEN_OFF = re.compile(r"error|abort|insufficient|malformed", re.IGNORECASE)


def url(endpoint: Endpoint) -> str:
    return endpoint.url("chat/completions", under=_FOLDERS.get(endpoint.api, ()))


def body(request: ModelRequest, endpoint: Endpoint) -> Json:
    model, params = request.model, Params(request.model)
    fields: Json = {
        "model": model.id,
        "messages": _messages(request, endpoint),
        "stream": True,
        "stream_options": {"include_usage": True},
        **params.for_openai(COMPLETIONS, request, endpoint),
    }
    if request.tools:
        fields["tools"] = [{"type": "function", "function": t._asdict()} for t in request.tools]
    else:
        fields.pop("parallel_tool_calls", None)
    if params.max_tokens:
        # OpenAI's reasoning models reject the old name, and many other servers know no other.
        renamed = endpoint.is_openai or _OPENAI_REASONER.match(model.id)
        fields["max_completion_tokens" if renamed else "max_tokens"] = params.max_tokens
    if effort := openai_effort(request):
        fields |= _effort_field(effort, endpoint)
    if _is_openrouter(endpoint) and "claude" in model.id and (marker := params.cache_control()):
        fields["cache_control"] = marker
    return fields | params.extra_body


def _is_openrouter(endpoint: Endpoint) -> bool:
    return endpoint.host.endswith("openrouter.ai")


def _effort_field(effort: str, endpoint: Endpoint) -> Json:
    if _is_openrouter(endpoint):
        return {"reasoning": {"effort": effort}}
    if endpoint.is_google or endpoint.api == "ollama":
        effort = {"minimal": "low", "xhigh": "high", "max": "high"}.get(effort, effort)
    return {"reasoning_effort": effort}


def _messages(request: ModelRequest, endpoint: Endpoint) -> list[Json]:
    messages: list[Json] = [{"role": "system", "content": request.system}] if request.system else []
    last_role = ""
    for entry in request.entries:
        role = entry.role
        message: Json = {"role": role, "content": entry.model_text}
        if role == "tool":
            message["tool_call_id"] = entry.call_id
        elif entry.tool_calls:
            message |= _calling(entry, request, endpoint)
        elif entry.media and role == "user" and (urls := image_urls(entry, request)):
            images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
            message["content"] = _parts(message["content"]) + images
        if role == last_role != "tool":  # many chat templates insist that roles alternate
            message["content"] = _joined(messages.pop()["content"], message["content"])
        messages.append(message)
        last_role = role
    return _for_mistral(messages) if _MISTRAL.search(request.model.id) else messages


def _for_mistral(messages: list[Json]) -> list[Json]:
    """Its call ids are nine letters and digits, and a user may not speak right after a tool."""
    fitted: list[Json] = []
    for message in messages:
        for call in message.get("tool_calls", ()):
            call["id"] = _short_id(call["id"])
        if message["role"] == "tool":
            message["tool_call_id"] = _short_id(message["tool_call_id"])
        elif message["role"] == "user" and fitted and fitted[-1]["role"] == "tool":
            fitted.append({"role": "assistant", "content": "[The results are in.]"})
        fitted.append(message)
    return fitted


def _short_id(call_id: str) -> str:
    return hashlib.sha256(call_id.encode()).hexdigest()[:9]


def _calling(entry: Entry, request: ModelRequest, endpoint: Endpoint) -> Json:
    calls: list[Json] = [
        {
            "id": c.id,
            "type": "function",
            "function": {"name": c.name, "arguments": arguments_text(c)},
        }
        for c in entry.tool_calls
    ]
    fields = replay_of(entry, request).copy()
    signatures = fields.pop("extra_content", [_UNSIGNED] if endpoint.is_google else [])
    for call, signature in zip(calls, signatures, strict=False):
        if signature:
            call["extra_content"] = signature
    if not fields and request.model.reasoning and _NEEDS_ITS_REASONING.search(request.model.id):
        fields["reasoning_content"] = " "
    return fields | {"content": entry.model_text.strip() or None, "tool_calls": calls}


def _parts(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _joined(first: str | list[Json], second: str | list[Json] | None) -> str | list[Json]:
    if second is None:
        return first
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n\n{second}"
    return _parts(first) + _parts(second)


class _Call:
    def __init__(self) -> None:
        self.id: str | None = None
        self.name: str | None = None
        self.arguments: list[str] = []
        self.extra_content: Json | None = None

    def is_followed_by(self, call_id: str | None, index: int | None) -> bool:
        """Whether a named piece begins a new call. Gemini and Ollama repeat or omit indexes."""
        return bool(self.name) and (call_id != self.id if call_id else index is None)


class CompletionsAnswer(Answer):
    def __init__(self) -> None:
        super().__init__()
        self._calls: list[_Call] = []
        self._call_at: dict[int | None, _Call] = {}
        self._thoughts: dict[str, list[str]] = {}
        self._details: list[Json] = []

    def read(self, event: Json) -> None:
        if error := event.get("error"):
            raise Reported(error)
        if usage := event.get("usage"):
            self.usage = openai_usage(usage, "prompt_tokens", "completion_tokens")
        if not (choices := event.get("choices")):
            if event.get("object") == "error":  # vLLM
                raise Reported(event)
            return
        choice = choices[0]
        if delta := choice.get("delta"):
            content = delta.get("content")
            if len(delta) == 1 and isinstance(content, str):
                self.say(content)
            else:
                self._read_delta(delta)
        if reason := choice.get("finish_reason"):
            if _BROKEN_OFF.search(reason):
                raise Reported(choice.get("error") or f"the answer ended with {reason}")
            self.ending = _ENDINGS.get(reason.partition(":")[0], "complete")

    def _read_delta(self, delta: Json) -> None:
        for name in ("reasoning_content", "reasoning"):
            if thought := delta.get(name):
                self._thoughts.setdefault(name, []).append(thought)
                self.think(thought)
                break  # some servers send the same text under both names
        self._read_content(delta.get("content"))
        self.say(delta.get("refusal"))
        for detail in delta.get("reasoning_details") or ():
            self._read_detail(detail)
        for piece in delta.get("tool_calls") or ():
            self._read_call(piece)

    def _read_content(self, content: str | list[Json] | None) -> None:
        if not isinstance(content, list):
            self.say(content)
            return
        for part in content:  # Mistral's reasoning models
            self.say(part.get("text"))
            for thought in part.get("thinking") or ():
                self.think(thought.get("text"))

    def _read_detail(self, detail: Json) -> None:
        """OpenRouter streams a signed block in pieces, and wants it back whole."""
        last = self._details[-1] if self._details else {}
        same_block = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if not last or not same_block or "data" in detail or last.get("signature"):
            self._details.append(detail)
            return
        for key, value in detail.items():
            if value:
                last[key] = (last.get(key) or "") + value if key in ("text", "summary") else value

    def _read_call(self, piece: Json) -> None:
        function = piece.get("function") or {}
        index, call_id, name = piece.get("index"), piece.get("id"), function.get("name")
        call = self._call_at.get(index)
        if call is None or (name and call.is_followed_by(call_id, index)):
            call = self._call_at[index] = _Call()
            self._calls.append(call)
            self.calling = True
            self.work()
        call.id, call.name = call.id or call_id, call.name or name
        call.extra_content = piece.get("extra_content") or call.extra_content
        if arguments := function.get("arguments"):
            is_text = isinstance(arguments, str)
            call.arguments.append(arguments if is_text else to_json(arguments).decode())
            self.work()

    def calls(self) -> list[ToolCall]:
        return [tool_call(call.id, call.name, "".join(call.arguments)) for call in self._calls]

    def replay(self) -> Json:
        """Only a message with calls needs its reasoning back, under the name that it came by."""
        if not self._calls:
            return {}
        fields: Json = {name: "".join(pieces) for name, pieces in self._thoughts.items()}
        if self._details:
            fields = {"reasoning_details": self._details}
        if any(signatures := [call.extra_content for call in self._calls]):
            fields["extra_content"] = signatures
        return fields


WIRE = Wire("openai", url, body, CompletionsAnswer)
