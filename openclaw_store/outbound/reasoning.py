"""Reasoning: a model's text without it, and the message that shows it on request."""

import re

from openclaw_store.config.policy import ReplyPolicy
from openclaw_store.outbound.leaks import TEMPLATE_TOKEN
from openclaw_store.outbound.message import AssistantMessage, is_plain
from openclaw_store.outbound.notices import notice

_BARE_FENCE = r"^[ \t]*+```++[\w+#-]*+[ \t]*+$"


def without_reasoning(text: str) -> str:
    """A model's whole text without its reasoning and any leaked markup."""
    return text if is_plain(text) else AssistantMessage.whole(text).content


def reasoning_message(reasoning: str, policy: ReplyPolicy) -> str:
    # In italics, a fence's two lines would pair up as inline code and garble what is between.
    reasoning = re.sub(f"{_BARE_FENCE}|{TEMPLATE_TOKEN}", "", reasoning, flags=re.MULTILINE)
    lines = (line.strip() for line in reasoning.splitlines())
    italics = "\n".join(line and f"_{line}_" for line in lines)
    return f"{notice(policy, 'reasoning_heading')}\n\n{italics}".lstrip()
