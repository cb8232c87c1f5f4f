"""The gateway's own words in a chat: failure notices, tool summaries and the usage footer."""

from typing import Literal

from openclaw_store.config.policy import ModelSpec, ReplyPolicy, UsageFooter, VerboseLevel
from openclaw_store.errors import FailureKind
from openclaw_store.outbound.wordings import filled, wording
from openclaw_store.redaction import Redactor
from openclaw_store.text import cut
from openclaw_store.values.inbound import ChatType
from openclaw_store.values.reply import Reply
from openclaw_store.values.transcript import Entry, ToolCall, Usage

NoticeKind = FailureKind | Literal["run_timeout", "gave_up"]

_LONGEST_ARGUMENTS = 160
_LONGEST_OUTPUT = 800

_mask_tokens = Redactor()

_RETRY = "Try again, or send /new to start a fresh session."

_CLASSIFIED: dict[NoticeKind, str] = {
    "auth": "Authentication with {provider} failed. Check that its API key is set and valid.",
    "billing": "The account with {provider} has a billing problem. Check its balance and plan.",
    "rate_limit": "The rate limit of {provider} was reached. Try again in a moment.",
    "overloaded": "The model is overloaded. Try again in a moment.",
    "context_overflow": "This conversation is too long for the model. Send /new to start afresh.",
    "image_refused": "The model refused an image. Try a smaller one, or go on without it.",
    "budget": "This agent has used up today's budget. It renews at midnight UTC.",
    "gave_up": "A restart cut my work short, so your message could not be answered. Send it again.",
}
"""Failures that come with a cure, and so are worth a group's attention."""

_GENERIC: dict[NoticeKind, str] = {
    "timeout": "The model stopped responding.",
    "model_not_found": "The configured model was not found.",
    "step_limit": "The agent reached its step limit without an answer.",
    "empty": "The model gave an empty answer.",
    "run_timeout": "The agent ran out of time.",
    "other": "Something went wrong while answering.",
}


def notice(policy: ReplyPolicy, name: str, /, *, to_owner: bool = False, **values: object) -> str:
    """The notice of that name as plain text; empty if it is switched off.

    Pass `to_owner` only where nobody else reads it, so never in a group.
    """
    reworded = policy.notices.get(name)
    text = wording(name, policy.locale, to_owner=to_owner) if reworded is None else reworded
    return filled(text, values)


def failure_notice(
    kind: NoticeKind,
    *,
    detail: str,
    provider: str | None,
    chat_type: ChatType,
    policy: ReplyPolicy,
    verbose: VerboseLevel,
) -> Reply | None:
    """What the chat is told about a failed run, if anything. `detail` must hold no secret."""
    if kind in _CLASSIFIED:
        text = _CLASSIFIED[kind].format(provider=provider or "the model provider")
    elif chat_type != "direct" and policy.silence_allowed:
        return None
    else:
        text = f"{_GENERIC[kind]} {_RETRY}"
    if verbose == "full" and detail:
        text += f"\n\n{_shortened(detail, _LONGEST_OUTPUT)}"
    return Reply("notice", f"⚠️ {text}", verbatim=True)


def tool_start_line(call: ToolCall) -> str:
    arguments = "" if call.arguments == "{}" else call.arguments
    return "🛠️ " + " ".join(_shortened(f"{call.name} {arguments}", _LONGEST_ARGUMENTS).split())


def tool_result_text(result: Entry, verbose: VerboseLevel, policy: ReplyPolicy) -> str:
    """What the chat sees of a tool's result. Often nothing."""
    output = _shortened(result.content.strip(), _LONGEST_OUTPUT) if verbose == "full" else ""
    if not result.is_error:
        return output and f"🛠️ {result.tool_name}\n{output}"
    if verbose == "off" or policy.suppress_tool_errors:
        return ""
    return f"⚠️ {result.tool_name} failed\n{output}".rstrip()


def usage_footer(mode: UsageFooter, usage: Usage, model: ModelSpec, context_tokens: int) -> str:
    if mode == "off" or not usage.tokens:
        return ""
    parts = [f"Usage: {usage.tokens - usage.output} in / {usage.output} out"]
    if mode == "full":
        parts += [model.ref, f"context {context_tokens}/{model.context_tokens}"]
        if usage.cost is not None:
            parts.append(f"${usage.cost:.4f}")
    return " · ".join(parts)


def _shortened(text: str, limit: int) -> str:
    return cut(_mask_tokens(text[: 4 * limit]), limit)
