"""Runs one tool call. Whatever the model asked for or the tool does, the call gets a result."""

import asyncio
import json
import logging
from collections.abc import Mapping
from typing import Any

from openclaw_store.agent.built_in import BUILT_IN_TOOLS
from openclaw_store.agent.details import stored_details
from openclaw_store.agent.message_tool import MESSAGE_TOOL, message_from, speaks_by_tool
from openclaw_store.agent.protocol import Called, Turn
from openclaw_store.agent.sizes import shortened
from openclaw_store.agent.tool import (
    Tool,
    ToolContext,
    ToolError,
    ToolResult,
    is_offered,
    needs_approval,
)
from openclaw_store.clock import SECOND, Millis
from openclaw_store.errors import InvalidRequest
from openclaw_store.limits import MAX_JSON_DEPTH, nests_too_deep
from openclaw_store.machine.events import AskApproval, ToolRequest
from openclaw_store.redaction import Redactor
from openclaw_store.values.choices import choices_from
from openclaw_store.values.inbound import File, Media, well_formed
from openclaw_store.values.transcript import Entry, ToolCall

log = logging.getLogger(__name__)

MAX_RESULT_TOKENS = 16_000
MAX_APPROVAL_CHARS = 50_000

_IN_DOUBT = (
    "The gateway restarted during this call, so its outcome is unknown: it may or may not have "
    "taken effect. It was not repeated. Check, or ask, before you try it again."
)


class ToolRunner:
    """The tools of one run."""

    def __init__(self, turn: Turn, tools: Mapping[str, Tool], redact: Redactor) -> None:
        self._redact = redact
        self._turn = turn
        self._speaks_by_tool = speaks_by_tool(turn.policy, turn.reply_policy)
        self._tools = tools
        self._built_in = {
            name: tool
            for tool in BUILT_IN_TOOLS
            if (name := tool.spec.name) not in tools
            and tool.is_for(turn)
            and is_offered(name, turn.policy)
        }
        specs = {name: tool.spec for name, tool in tools.items()}
        specs |= {name: tool.spec for name, tool in self._built_in.items()}
        if self._speaks_by_tool:
            specs[MESSAGE_TOOL.name] = MESSAGE_TOOL
        self.specs = tuple(specs.values())

    async def run(self, call: ToolCall, planned_in: Entry, *, in_doubt: bool) -> Called:
        """`in_doubt` says that an attempt that crashed may have started this call."""
        turn, tool = self._turn, self._tools.get(call.name)
        # No model wrote the entry that holds an approved call, so none can imitate it.
        approved = planned_in.model is None and call == turn.approved_call
        began = turn.clock.elapsed()
        try:
            # What the gateway itself does is never in doubt: it shares a commit with the result.
            if request := self._request(call, tool, approved=approved):
                return Called(self._entry(call, ""), requests=(request,))
            if self._is_message(call):
                arguments = _arguments(call)
                text, media = message_from(arguments, turn)
                choices = choices_from(arguments.get("choices") or ())
                return Called(self._entry(call, "Sent."), text, media, choices=choices)
            if in_doubt and (approved or not (tool and tool.idempotent)):
                return Called(self._entry(call, _IN_DOUBT, is_error=True), real=False)
            if tool is None:
                offered = ", ".join(spec.name for spec in self.specs) or "none"
                raise ToolError(f"There is no tool named {call.name!r}. Available: {offered}.")
            result = await self._within_limit(
                tool, _arguments(call), self._context(call, planned_in)
            )
        except (ToolError, InvalidRequest) as error:
            result = ToolResult(str(error), is_error=True)
        return await self._recorded(call, result, turn.clock.elapsed() - began)

    def _request(self, call: ToolCall, tool: Tool | None, *, approved: bool) -> ToolRequest | None:
        """What the gateway is to do about the call, if the call is not to be run here."""
        built_in, turn = self._built_in.get(call.name), self._turn
        may_ask = bool(tool or built_in)
        if self._is_message(call):  # It only replies, so a glob such as `*` does not mean it.
            may_ask = call.name in turn.policy.approval.require
        if (
            may_ask
            and not approved
            and needs_approval(call.name, tool, turn.policy, is_owner=turn.is_owner)
        ):
            return AskApproval(call.name, _as_shown(_arguments(call)))
        return built_in.request(_arguments(call)) if built_in else None

    def _is_message(self, call: ToolCall) -> bool:
        """Where replies are automatic the tool is not listed, but it works unless it is denied."""
        if call.name != MESSAGE_TOOL.name:
            return False
        unclaimed = call.name not in self._tools and is_offered(call.name, self._turn.policy)
        return self._speaks_by_tool or unclaimed

    def _context(self, call: ToolCall, planned_in: Entry) -> ToolContext:
        turn = self._turn
        key = f"{planned_in.session_id}-{planned_in.id}-{planned_in.tool_calls.index(call)}"
        return ToolContext(
            turn.route,
            turn.sender,
            turn.is_owner,
            turn.policy.agent_id,
            turn.session_key,
            key,
            turn.clock,
        )

    async def _within_limit(
        self, tool: Tool, arguments: Mapping[str, Any], context: ToolContext
    ) -> ToolResult:
        limit = tool.timeout_ms or self._turn.policy.tool_timeout_ms
        # In a task of its own, so that a tool that ignores cancellation cannot hold the run.
        task = asyncio.create_task(_guarded(tool, arguments, context, self._redact))
        try:
            async with self._turn.clock.timeout(limit):
                await asyncio.wait([task])
        except TimeoutError:
            raise ToolError(
                f"The tool timed out after {limit / SECOND:g} s. Its outcome is unknown: "
                "it may still take effect."
            ) from None
        finally:
            task.cancel()
        if task.cancelled():
            raise ToolError("The tool was cancelled, so its outcome is unknown.")
        return task.result()

    async def _recorded(self, call: ToolCall, result: ToolResult, duration: Millis) -> Called:
        media: list[Media] = []
        notes = []
        for file in result.files:
            try:
                saved = await self._turn.files.save(file)
            except (InvalidRequest, OSError) as error:
                notes.append(f"[a file from the tool was not kept: {error}]")
                continue
            media.append(saved)
            if self._speaks_by_tool:
                notes.append(f"[media attached: {saved.file} ({saved.mime})]")
            elif not result.content:
                notes.append(f"[sent to the chat: {saved.name or saved.file} ({saved.mime})]")
        content = "\n".join(filter(None, [result.content, *notes]))
        entry = self._entry(call, content, is_error=result.is_error)
        entry = entry._replace(
            media=tuple(media),
            details=stored_details(result.details, self._redact),
            duration_ms=duration,
        )
        return Called(entry, media=() if self._speaks_by_tool else entry.media)

    def _entry(self, call: ToolCall, content: str, *, is_error: bool = False) -> Entry:
        room = min(MAX_RESULT_TOKENS, self._turn.policy.models[0].context_tokens // 4)
        content = well_formed(shortened(content, room))
        return Entry("tool", content, call_id=call.id, tool_name=call.name, is_error=is_error)


async def _guarded(
    tool: Tool, arguments: Mapping[str, Any], context: ToolContext, redact: Redactor
) -> ToolResult:
    try:
        result = await tool.call(arguments, context)
        if not isinstance(result, ToolResult) or not isinstance(result.content, str):
            raise TypeError("a tool must return a ToolResult whose content is a string")
        if not all(isinstance(f, File) and isinstance(f.content, bytes) for f in result.files):
            raise TypeError("a tool's files must be a list of File, each with bytes as content")
    except ToolError as error:
        return ToolResult(str(error), is_error=True)
    except (Exception, SystemExit) as error:
        cause = redact(f"{type(error).__name__}: {error}")
        log.warning("the tool %s failed: %.500s", tool.spec.name, cause)
        return ToolResult(f"The tool failed. {cause}", is_error=True)
    return result


def _arguments(call: ToolCall) -> dict[str, Any]:
    too_deep = f"The tool was not run: its arguments nest more than {MAX_JSON_DEPTH} levels deep."
    try:
        arguments = json.loads(call.arguments.strip() or "{}")
    except RecursionError:
        raise ToolError(too_deep) from None
    except ValueError as error:
        raise ToolError(f"The tool was not run: its arguments are not JSON ({error}).") from None
    if not isinstance(arguments, dict):
        raise ToolError("The tool was not run: its arguments must be a JSON object.")
    if nests_too_deep(arguments):
        raise ToolError(too_deep)
    return arguments


def _as_shown(arguments: Mapping[str, Any]) -> str:
    """JSON in which nothing hides from an owner: no repeated key, and no invisible character."""
    text = json.dumps(arguments, ensure_ascii=False)
    if len(text) > MAX_APPROVAL_CHARS:
        raise ToolError(
            f"The tool was not run: it needs approval, and arguments of over "
            f"{MAX_APPROVAL_CHARS:,} characters cannot be shown to an owner."
        )
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)
