"""Finding the form of a request that a server accepts, and remembering it for that model.

A refused request is sent again with one more adjustment each time, so the last one before an
answer is one that the server needs. An error's wording only says which to try first.
"""

import logging
import re
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field
from functools import partial
from textwrap import shorten
from typing import NamedTuple

from pydantic_core import to_json

from openclaw_service.models.answer import Json
from openclaw_service.models.completions import (
    with_answer_after_results,
    with_calls_as_text,
    with_stand_in_signatures,
)
from openclaw_service.models.request import COMPLETIONS
from openclaw_service.models.schemas import plain_schema
from openclaw_store import ModelRequest, RunError
from openclaw_store.clock import MINUTE, Clock, Millis

log = logging.getLogger(__name__)

REMEMBERED_FOR: Millis = 60 * MINUTE
"""Then the full request is tried again, since servers are upgraded."""
IN_VAIN_FOR: Millis = MINUTE
"""How long an adjustment that did not help is not guessed at again."""
SUSPECTED_FOR: Millis = 5 * MINUTE
"""How long one is kept that ended a run of server errors, which may have ended by itself."""

_SHORT_CONVERSATION_CHARS = 4000
_MANY_TOOLS_BYTES = 8000
_ERRORS_IN_A_ROW = 3
"""More server errors than one turn's tries may be a refusal under the wrong status."""

LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
SMALL_LIMIT = 4096

_MOST_TOOLS = 128
_TOOL_GROUPS = 8

_THINKING = ("thinking", "reasoning", "reasoning_effort", "output_config", "include")
_TUNING = COMPLETIONS | {"stop_sequences", "prompt_cache_retention"}
# Without these a request would mean something else, or go where its owner did not want it.
_ESSENTIAL = ("model", "messages", "input", "instructions", "system", "tools", "provider", "store")
_NOT_ONE_BY_ONE = {*_ESSENTIAL, *LIMITS, *_THINKING, "stream", "stream_options", "cache_control"}


class Adjustment(NamedTuple):
    name: str
    """It completes "the model is asked ..." in the log."""
    apply: Callable[[Json], Json]
    words: str = "(?!)"
    """Matches the errors that point to it."""
    guess: bool = True
    """Whether to try it when the error does not point to it."""
    alone: bool = False
    """As a guess it is undone if it does not help: the next is another way to the same end."""

    def is_named_in(self, refusal: str) -> bool:
        return re.search(self.words, refusal, re.IGNORECASE) is not None


UNCHANGED = Adjustment("as before", lambda body: body)
"""Tried before any guess, so that a passing fault is not taken for a rule."""
LOWER_LIMIT = "with less of an output limit"
NO_TOOLS = "without tools"


@dataclass
class Quirks:
    """What is known of one model's server, by adjustment's name, and until when it holds."""

    api: str
    needed: dict[str, tuple[Adjustment, Millis]] = field(default_factory=dict)
    in_vain: dict[str, Millis] = field(default_factory=dict)
    errors_in_a_row: int = 0


class Negotiation:
    """The forms in which one request is sent: at most one more for each adjustment."""

    def __init__(self, request: ModelRequest, body: Json, quirks: Quirks, clock: Clock) -> None:
        self._request = request
        self._quirks = quirks
        self._clock = clock
        self._used: set[str] = set()
        for adjustment, until in quirks.needed.values():
            if until > clock.elapsed():
                self._used.add(adjustment.name)
                body = adjustment.apply(body)
        self.body = self._base = body
        self._last: tuple[Adjustment, RunError] | None = None
        """The latest adjustment, and the error that led to it."""
        self._cures: list[tuple[Adjustment, RunError]] = []

    def refused(self, error: RunError) -> bool:
        """Change `body` to the next form that is worth sending. False if there is none."""
        if self._last is None:
            self._quirks.errors_in_a_row += error.kind == "other"
        elif _is_cured(*self._last, error):
            self._cures.append(self._last)
        for adjustment in self._candidates(error):
            if adjustment.name not in self._used:
                body = adjustment.apply(self._base)
                if body != self._base or adjustment is UNCHANGED:
                    self._used.add(adjustment.name)
                    self._last, self.body = (adjustment, error), body
                    if not adjustment.alone or adjustment.is_named_in(error.detail):
                        self._base = body
                    return True
        if error.kind in ("rejected", "other"):
            # Tools may be refused beside something else, which a probe of the agent's leaves out.
            until = self._clock.elapsed() + IN_VAIN_FOR
            self._quirks.in_vain |= dict.fromkeys(self._used - {NO_TOOLS}, until)
        return False

    def accepted(self) -> None:
        self._quirks.errors_in_a_row = 0
        if self._last is None:
            return
        for adjustment, error in (*self._cures, self._last):
            # One long conversation's lack of room must not cut short everyone's answers.
            is_for_all = error.kind != "context_overflow" or self._is_short
            if is_for_all and adjustment is not UNCHANGED:
                model, name = self._request.model.ref, adjustment.name
                log.warning("%s; so %s is now asked %s", error.detail, model, name)
                is_sure = error.kind != "other" or adjustment.is_named_in(error.detail)
                until = self._clock.elapsed() + (REMEMBERED_FOR if is_sure else SUSPECTED_FOR)
                self._quirks.needed[name] = adjustment, until
        self._last = None

    def _candidates(self, error: RunError) -> Iterator[Adjustment]:
        body, quirks, is_rejected = self._base, self._quirks, error.kind == "rejected"
        known = list(adjustments(body, quirks.api, is_short=is_rejected and self._is_short))
        named = [each for each in known if each.is_named_in(error.detail)]
        if error.kind == "context_overflow":
            if max(body.get(name) or 0 for name in LIMITS) > SMALL_LIMIT:  # they share the window
                yield from (each for each in known if each.name == LOWER_LIMIT)
            if self._is_short and len(to_json(body.get("tools"))) > _MANY_TOOLS_BYTES:
                yield from (each for each in fewer_tools(body, guess=True) if each.alone)
        elif is_rejected:
            yield from named
        elif named and error.kind in ("model_not_found", "auth", "other"):  # the wrong status
            yield from (UNCHANGED, *named)
        if is_rejected or (error.kind == "other" and quirks.errors_in_a_row > _ERRORS_IN_A_ROW):
            now = self._clock.elapsed()
            yield from (a for a in known if a.guess and quirks.in_vain.get(a.name, now) <= now)

    @property
    def _is_short(self) -> bool:
        said = sum(len(entry.model_text) for entry in self._request.entries)
        return said < _SHORT_CONVERSATION_CHARS and not self._request.images


def _is_cured(adjustment: Adjustment, before: RunError, after: RunError) -> bool:
    """Whether the complaint that named it gave way to another."""
    return adjustment.is_named_in(before.detail) and not adjustment.is_named_in(after.detail)


def adjustments(body: Json, api: str, *, is_short: bool) -> Iterator[Adjustment]:
    """Those for `body`, in the order of trying: the least missed comes first.

    Changing the tools also shrinks a request, so it is a fair guess only when that `is_short`.
    """
    is_anthropic = api == "anthropic-messages"
    yield UNCHANGED
    for key, value in body.items():
        if key in _TUNING and key not in _NOT_ONE_BY_ONE:
            yield _without_values({key: value}, rf"\b{key}\b")
        elif key not in _NOT_ONE_BY_ONE:  # one from `extraBody` is given up only if it is named
            yield Adjustment(f"without {key}", _dropping(key), rf"\b{re.escape(key)}\b", False)
    if thinking := {key: body[key] for key in _THINKING if key in body}:
        words = "thinking(?! mode)|reasoning(?!_content)|effort|output_config"
        yield _without_values(thinking, words)
    limit = "max.?(completion.|output.|new.)?tokens"
    if is_anthropic:
        yield Adjustment(LOWER_LIMIT, _with_small_limit, limit)
    else:
        yield Adjustment("with the output limit's other name", _with_renamed_limit, limit)
        yield Adjustment(LOWER_LIMIT, _dropping(*LIMITS), limit)
    yield Adjustment("without cache markers", _without_cache_markers, "cache_control")
    yield Adjustment(
        "without stream_options", _dropping("stream_options"), "stream_options|include_usage"
    )
    yield Adjustment(
        "with text in place of null content",
        partial(_with_answers, lambda message: message | {"content": message["content"] or ""}),
        "content.{0,40}(null|none|string)",
    )
    if "messages" in body:
        yield Adjustment(
            "with a stand-in for each missing thought signature",
            partial(_with_answers, with_stand_in_signatures),
            "missing.{0,20}thought.?signature",
            guess=False,
        )
        yield Adjustment(
            "with an answer between a tool's result and a user's words",
            lambda body: body | {"messages": with_answer_after_results(body["messages"])},
            "roles must alternate|after role .?tool",
        )
        yield Adjustment(
            "with the system prompt as the user's words",
            _without_system_role,
            "system.{0,3}(role|message|prompt|instruction)|role.{0,40}system"
            "|developer instruction|roles must alternate|only user and assistant",
        )
    yield Adjustment(
        "without streaming",
        lambda body: _without(body, "stream_options") | {"stream": False},
        r"\bstream(ing)?\b.{0,40}(support|allow)|(support|verified).{0,20}\bstream(ing)?\b",
    )
    yield Adjustment(
        "with plain tool schemas", _with_plain_schemas, "schema|function.?declarations", is_short
    )
    yield Adjustment(
        "with reasoning_content in each answer",
        partial(_with_answers, _with_reasoning),
        "reasoning_content.{0,60}(missing|passed back|required)|missing.{0,20}reasoning_content",
        not is_anthropic and any("tool_calls" in message for message in body.get("messages", ())),
    )
    yield Adjustment(
        "without its earlier reasoning",
        partial(_with_answers, _dropping("reasoning_content", "reasoning")),
        r"reasoning_content|messages.{0,80}\breasoning\b",
    )
    yield from fewer_tools(body, guess=is_short)
    yield Adjustment("with earlier tool calls as text, if it has no tools", with_calls_as_text)


def fewer_tools(body: Json, *, guess: bool) -> Iterator[Adjustment]:
    """Without a tool that the error names, or each part of the list in turn, or most of it."""
    names = [_name_of(tool) for tool in body.get("tools", ())]
    for place, name in enumerate(names):
        words = rf"(function|tool)\W{{1,4}}{name}(?![\w-])|(tools|declarations)\W{{1,4}}{place}\b"
        yield Adjustment(f"without the tool {name}", partial(_without_tools, {name}), words, False)
    names.sort(key=lambda name: "__" in name)  # those of MCP servers go first
    size = -(-len(names) // _TOOL_GROUPS)
    parts = [names[at : at + size] for at in range(0, len(names), size)] if names[1:] else []
    for part in (names[_MOST_TOOLS:], *parts[::-1], names[len(names) // 2 :], names[size:]):
        if 0 < len(part) < len(names):
            name = f"without {len(part)} of its tools: {shorten(', '.join(part), 200)}"
            yield Adjustment(name, partial(_without_tools, set(part)), guess=guess, alone=True)
    yield Adjustment(
        NO_TOOLS,
        _dropping("tools", "parallel_tool_calls"),
        "not support (tool|function)s?( use| call|$)|support tool use|tool.choice.{0,10}requires"
        "|--jinja|(tools|(tool|function).(use|calling)).{0,10}not (supported|enabled)",
        guess,
        alone=True,
    )


def _without(fields: Json, *keys: str) -> Json:
    return {key: value for key, value in fields.items() if key not in keys}


def _dropping(*keys: str) -> Callable[[Json], Json]:
    return lambda fields: _without(fields, *keys)


def _without_values(refused: Json, words: str) -> Adjustment:
    """Other values of the same parameters may be accepted."""

    def apply(body: Json) -> Json:
        return _without(body, *refused) if refused.items() <= body.items() else body

    return Adjustment(f"without {to_json(refused).decode()}", apply, words)


def _name_of(tool: Json) -> str:
    return str(tool.get("function", tool).get("name"))


def _without_tools(names: Container[str], body: Json) -> Json:
    tools = [tool for tool in body.get("tools", ()) if _name_of(tool) not in names]
    return body | {"tools": tools} if tools else _without(body, "tools", "parallel_tool_calls")


def _with_answers(change: Callable[[Json], Json], body: Json) -> Json:
    if "messages" not in body:
        return body
    messages = [change(m) if m["role"] == "assistant" else m for m in body["messages"]]
    return body | {"messages": messages}


def _with_reasoning(message: Json) -> Json:
    return message | {"reasoning_content": message.get("reasoning_content") or " "}


def _with_renamed_limit(body: Json) -> Json:
    other = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
    return {other.get(key, key): value for key, value in body.items()}


def _with_small_limit(body: Json) -> Json:
    """Messages needs a limit, and a thinking budget must be below it."""
    if body.get("thinking", {}).get("budget_tokens", 0) >= SMALL_LIMIT:
        body = _without(body, "thinking")
    return body | {"max_tokens": min(body["max_tokens"], SMALL_LIMIT)}


def _without_cache_markers(body: Json) -> Json:
    def unmarked(content: object) -> object:
        if not isinstance(content, list):
            return content
        return [_without(block, "cache_control") for block in content]

    body = _without(body, "cache_control")
    if "system" in body:
        body["system"] = unmarked(body["system"])
    if "messages" in body:
        body["messages"] = [m | {"content": unmarked(m["content"])} for m in body["messages"]]
    return body


def _without_system_role(body: Json) -> Json:
    system, *messages = body["messages"]
    if system["role"] != "system":
        return body
    prompt, content = system["content"], messages[0]["content"]
    if isinstance(content, str):
        content = f"{prompt}\n\n{content}"
    else:
        content = [{"type": "text", "text": prompt}, *content]
    return body | {"messages": [messages[0] | {"content": content}, *messages[1:]]}


def _with_plain_schemas(body: Json) -> Json:
    def plain(tool: Json) -> Json:
        if "function" in tool:
            return tool | {"function": plain(tool["function"])}
        return tool | {
            k: plain_schema(tool[k]) for k in ("parameters", "input_schema") if k in tool
        }

    return body | {"tools": [plain(tool) for tool in body["tools"]]} if "tools" in body else body
