"""`openai-completions`: Chat Completions, which Gemini, Ollama and most local servers speak."""

import hashlib
import re

from pydantic_core import from_json, to_json

from openclaw_service.models.answer import (
    AnswerReader,
    Ending,
    Json,
    is_json,
    openai_usage,
    tool_call,
)
from openclaw_service.models.endpoint import Endpoint
from openclaw_service.models.failures import Reported
from openclaw_service.models.request import (
    COMPLETIONS,
    Params,
    arguments_text,
    image_urls,
    openai_effort,
    replay_of,
)
from openclaw_service.models.schemas import function_of
from openclaw_store import Entry, ModelRequest, ToolCall
from openclaw_store.config import BUILT_IN

_FOLDERS = {"ollama": ("v1",), "google-generative-ai": ("v1beta", "openai")}
_OPENAI_REASONER = re.compile(r"gpt-[5-9]|o\d")
_MISTRAL = re.compile(r"(?:mis|mix|devs|codes|magis|minis|pix)tral", re.IGNORECASE)
_NEEDS_ITS_REASONING = re.compile(r"deepseek|kimi|mimo", re.IGNORECASE)
# Google's documented stand-in for the signature of a call that another model made.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}

_ENDINGS: tuple[tuple[re.Pattern[str], Ending], ...] = (
    (re.compile("context|model_length"), "context"),
    (re.compile("length|max_|limit|truncat"), "length"),
    (re.compile("filter|sensitive|safety|recitation|prohibited|block|spii|guardrail"), "filtered"),
)
_BROKEN_OFF = re.compile("error|abort|insufficient|malformed|cancel|time_?out")


def url(endpoint: Endpoint) -> str:
    return endpoint.url("chat/completions", under=_FOLDERS.get(endpoint.api, ()))


def body(request: ModelRequest, endpoint: Endpoint) -> Json:
    model, params = request.model, Params(request)
    fields: Json = {
        "model": model.id,
        "messages": _messages(request, endpoint),
        "stream": True,
        "stream_options": {"include_usage": True},
        **params.for_openai(COMPLETIONS, request, endpoint),
    }
    if request.tools:
        fields["tools"] = [{"type": "function", "function": function_of(t)} for t in request.tools]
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
    if (built_in := BUILT_IN.get(endpoint.provider)) and built_in.thinking_switch:
        return {"thinking": {"type": "disabled" if effort == "none" else "enabled"}}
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
    for message in messages:
        for call in message.get("tool_calls", ()):
            call["id"] = _short_id(call["id"])
        if message["role"] == "tool":
            message["tool_call_id"] = _short_id(message["tool_call_id"])
    return with_answer_after_results(messages)


def with_answer_after_results(messages: list[Json]) -> list[Json]:
    """For a chat template that lets no user speak right after a tool."""
    fitted: list[Json] = []
    for message in messages:
        if message["role"] == "user" and fitted and fitted[-1]["role"] == "tool":
            fitted.append({"role": "assistant", "content": "[The results are in.]"})
        fitted.append(message)
    return fitted


def with_calls_as_text(fields: Json) -> Json:
    """For a model that knows no tools, in a conversation where another has used some."""
    if "tools" in fields:
        return fields
    messages: list[Json] = []
    for message in fields.get("messages", ()):
        if message["role"] == "tool":
            message = {"role": "user", "content": f"[A tool's result]\n{message['content']}"}
        elif calls := message.get("tool_calls"):
            used = ", ".join(call["function"]["name"] for call in calls)
            message = {"role": "assistant", "content": message["content"] or f"I am using {used}."}
        if messages and messages[-1]["role"] == message["role"]:
            message = message | {"content": _joined(messages.pop()["content"], message["content"])}
        messages.append(message)
    return fields | {"messages": messages} if messages else fields


def with_stand_in_signatures(message: Json) -> Json:
    """Gemini wants one on a message's first call, though another model or the gateway made it."""
    if not (calls := message.get("tool_calls")):
        return message
    return message | {"tool_calls": [{"extra_content": _UNSIGNED} | calls[0], *calls[1:]]}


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
    needed = request.model.reasoning and _NEEDS_ITS_REASONING.search(request.model.id)
    if needed and not any(fields.values()):
        fields = {"reasoning_content": " "}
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
    """A tool call as its pieces arrive. Servers repeat, omit and change its id, index and name."""

    def __init__(self) -> None:
        self.id: str | None = None
        self.name = ""
        self.pieces: list[str] = []
        self.extra_content: Json | None = None

    def whole(self) -> ToolCall:
        """Some servers open with `{}`, or send all the arguments so far with each piece."""
        joined = "".join(self.pieces)
        readings = (joined, joined.removeprefix("{}"), *self.pieces[-1:], _unwrapped(joined))
        arguments = next((r for r in readings if r.lstrip()[:1] == "{" and is_json(r)), joined)
        return tool_call(self.id, self.name, arguments)


def _unwrapped(arguments: str) -> str:
    """Arguments that came encoded twice, in a code fence, or as `null`."""
    if arguments.startswith('"') and is_json(arguments):
        return str(from_json(arguments))
    return "{}" if arguments == "null" else arguments.strip("` \n").removeprefix("json").strip()


class CompletionsReader(AnswerReader):
    def __init__(self) -> None:
        super().__init__()
        self._calls: list[_Call] = []
        self._call_at: dict[int | None, _Call] = {}
        self._call_with: dict[str | None, _Call] = {}
        self._thoughts: dict[str, list[str]] = {}
        self._details: list[Json] = []
        self._detail_pieces: dict[tuple[int, str], list[str]] = {}

    def read(self, event: Json) -> None:
        if error := event.get("error"):
            raise Reported(error)
        if usage := event.get("usage"):
            self._read_usage(usage)
        choices = event.get("choices")
        self.ends_in_usage = not choices and bool(usage and self.usage and self.usage.output)
        if not choices:
            self._read_other(event)
            return
        choice = choices[0]
        if delta := choice.get("delta"):
            content = delta.get("content")
            if len(delta) == 1 and isinstance(content, str):
                self.say(content)
            else:
                self._read_delta(delta)
        reason = choice.get("finish_reason")
        if "message" in choice and (reason or not delta) and not (self._spoke or self._calls):
            self._read_delta(choice["message"] or {})  # not streamed
            self.closed = "delta" not in choice
        if usage := choice.get("usage"):  # Moonshot
            self._read_usage(usage)
        if reason and reason != "null":
            self._read_usage((event.get("x_groq") or {}).get("usage") or {})
            if _BROKEN_OFF.search(reason := reason.lower()):
                raise Reported(choice.get("error") or f"the answer ended with {reason}")
            reason += str(choice.get("native_finish_reason")).lower()  # A proxy may say "stop".
            ending = next((end for words, end in _ENDINGS if words.search(reason)), None)
            self.ending = ending or self.ending or "complete"

    def _read_other(self, event: Json) -> None:
        """An event without choices may be a proxy's envelope, or an error in a form of its own."""
        if isinstance(wrapped := event.get("data"), dict):
            self.read(wrapped)
        elif (status := event.get("base_resp") or {}).get("status_code"):  # MiniMax
            raise Reported(status.get("status_msg") or status)
        elif (
            "error" in (event.get("object"), event.get("type"))
            or event.get("code") not in (None, 0, 200, "0", "200")
            or event.keys() in ({"message"}, {"detail"})
        ):
            raise Reported(event)

    def _read_usage(self, usage: Json) -> None:
        """Some servers send zeros before or after the real counts, or the prompt's only once."""
        if usage and ((counted := openai_usage(usage)).tokens or counted.cost):
            if self.usage and counted.tokens == counted.output:
                counted = self.usage._replace(output=counted.output, reasoning=counted.reasoning)
            self.usage = counted

    def _read_delta(self, delta: Json) -> None:
        if delta.get("reasoning_content") == "":  # DeepSeek wants even that back
            self._thoughts.setdefault("reasoning_content", [])
        for name in ("reasoning_content", "reasoning", "reasoning_text"):
            if (thought := delta.get(name)) and isinstance(thought, str):
                self._thoughts.setdefault(name, []).append(thought)
                self.think(thought)
                break  # some servers send the same text under both names
        self._read_content(delta.get("content"))
        self.say(delta.get("refusal"))
        for detail in delta.get("reasoning_details") or ():
            self._read_detail(detail)
        for piece in delta.get("tool_calls") or ():
            self._read_call(piece)
        if (function := delta.get("function_call")) and not delta.get("tool_calls"):
            self._read_call({"index": 0, "function": function})  # the protocol's first form

    def _read_content(self, content: str | float | list[Json] | None) -> None:
        if not isinstance(content, list):  # Cloudflare sends a token of digits as a number.
            self.say(str(content) if isinstance(content, int | float) else content)
            return
        for part in content:  # Mistral's reasoning models
            self.say(part.get("text"))
            thinking = part.get("thinking") or ""
            for thought in [{"text": thinking}] if isinstance(thinking, str) else thinking:
                self.think(thought.get("text"))

    def _read_detail(self, detail: Json) -> None:
        """OpenRouter streams a signed block in pieces, and wants it back whole."""
        last = self._details[-1] if self._details else {}
        same_block = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if not last or not same_block or "data" in detail or last.get("signature"):
            self.work(detail)
            self._details.append(last := dict(detail))
        for key, value in detail.items():
            if value and key in ("text", "summary"):
                self.work(value)
                self._detail_pieces.setdefault((len(self._details) - 1, key), []).append(value)
            elif value and value != last.get(key):
                self.work({key: value})
                last[key] = value

    def _read_call(self, piece: Json) -> None:
        function = piece.get("function") or {}
        index, name = piece.get("index"), function.get("name")
        call_id = str(piece.get("id") or "") or None
        arguments = function.get("arguments") or ""
        if not isinstance(arguments, str):
            arguments = to_json(arguments).decode()
        if not (call_id or name or arguments or piece.get("extra_content")):
            return  # Some servers put an empty call in every delta.
        call = self._call_at.get(index)
        if call_id and (call is None or call.id != call_id):
            call = self._call_with.get(call_id) or call
        elif call is None and self._calls and not name:
            call = self._calls[-1]
        if call is None or (name and self._begins_another(call, piece, name, arguments)):
            self._calls.append(call := _Call())
            self.calling = True
        if self._call_at.get(index) is not call or (call_id and not call.id):
            self.work([index, call_id])
            call.id = call.id or call_id
            self._call_at[index] = self._call_with[call.id] = call
        if name and name != call.name:
            self.work(call.name + name)
            call.name = name if name.startswith(call.name) else call.name + name
        if extra_content := piece.get("extra_content"):
            self.work(extra_content)
            call.extra_content = extra_content
        if arguments:
            self.work(arguments)
            call.pieces.append(arguments)

    def _begins_another(self, call: _Call, piece: Json, name: str, arguments: str) -> bool:
        """Whether a piece with a name begins a new call, instead of going on with `call`."""
        same_place = self._call_at.get(piece.get("index")) is call
        if not call.name or (same_place and call.id and piece.get("id") == call.id):
            return bool(call.pieces) and call.name not in ("", name)
        if name != call.name:
            return bool(call.pieces or piece.get("id"))
        if not call.pieces:
            return not same_place or piece.get("index") is None
        opens = arguments.lstrip().startswith("{") or (not arguments and piece.get("id"))
        if not opens or not call.pieces[-1].rstrip().endswith("}"):
            return False
        self.keep(so_far := "".join(call.pieces))  # which bounds the time spent here
        return is_json(so_far)

    def calls(self) -> list[ToolCall]:
        """LocalAI sends one call under several indexes. It must run once."""
        calls = [call.whole() for call in self._calls]
        return list({call if call.id else at: call for at, call in enumerate(calls)}.values())

    def replay(self) -> Json:
        """Only a message with calls needs its reasoning back, under the name that it came by."""
        if not self._calls:
            return {}
        fields: Json = {name: "".join(pieces) for name, pieces in self._thoughts.items()}
        for (at, key), pieces in self._detail_pieces.items():
            self._details[at][key] = "".join(pieces)
        if self._details:
            fields = {"reasoning_details": self._details}
        if any(signatures := [call.extra_content for call in self._calls]):
            fields["extra_content"] = signatures
        return fields
