"""The gateway's own words in a chat: notices, tool summaries and the usage footer."""

from typing import Literal

from openclaw_store.config.policy import ModelSpec, ReplyPolicy, UsageFooter, VerboseLevel
from openclaw_store.errors import FailureKind
from openclaw_store.notices import filled, wording
from openclaw_store.redaction import Redactor
from openclaw_store.text import cut
from openclaw_store.values.inbound import ChatType
from openclaw_store.values.reply import Reply
from openclaw_store.values.transcript import Entry, ToolCall, Usage

NoticeKind = FailureKind | Literal["run_timeout", "gave_up"]

_LONGEST_ARGUMENTS = 160
_LONGEST_OUTPUT = 800

_mask_tokens = Redactor()

_TOLD_TO_GROUPS: tuple[NoticeKind, ...] = (
    *("auth", "billing", "rate_limit", "overloaded", "budget", "gave_up"),
    *("context_overflow", "image_refused", "filtered"),
)
"""Failures that come with a cure, and so are worth a group's attention."""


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
    from_owner: bool,
    may_reset: bool,
) -> Reply | None:
    """What the chat is told about a failed run, if anything. `detail` must hold no secret."""
    if kind not in _TOLD_TO_GROUPS and chat_type != "direct" and policy.silence_allowed:
        return None
    to_owner = from_owner and chat_type == "direct"
    provider = provider or notice(policy, "unnamed_provider")
    if not (text := notice(policy, f"failed_{kind}", to_owner=to_owner, provider=provider)):
        return None
    fresh_start_may_help = kind == "context_overflow" or kind not in _TOLD_TO_GROUPS
    if may_reset and fresh_start_may_help and f"failed_{kind}" not in policy.notices:
        text = f"{text} {notice(policy, 'suggest_new')}".rstrip()
    if verbose == "full" and to_owner and detail:
        text += f"\n\n{_shortened(detail, _LONGEST_OUTPUT)}"
    return Reply("notice", text, verbatim=True)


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
    failed = notice(policy, "tool_failed", tool=result.tool_name)
    return failed and f"{failed}\n{output}".rstrip()


def usage_footer(
    mode: UsageFooter, policy: ReplyPolicy, usage: Usage, model: ModelSpec, context_tokens: int
) -> str:
    if mode == "off" or not usage.tokens:
        return ""
    parts = [notice(policy, "usage_footer", input=usage.tokens - usage.output, output=usage.output)]
    if mode == "full":
        context = notice(policy, "usage_context", used=context_tokens, window=model.context_tokens)
        parts += [model.ref, context, "" if usage.cost is None else f"${usage.cost:.4f}"]
    return " · ".join(filter(None, parts))


def _shortened(text: str, limit: int) -> str:
    return cut(_mask_tokens(text[: 4 * limit]), limit)
