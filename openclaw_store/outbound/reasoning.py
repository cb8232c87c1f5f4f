"""Reasoning: a model's text without it, and the message that shows it on request."""

import re

from openclaw_store.outbound.leaks import TEMPLATE_TOKEN
from openclaw_store.outbound.message import AssistantMessage

_BARE_FENCE = r"^[ \t]*+```++[\w+#-]*+[ \t]*+$"


def without_reasoning(text: str) -> str:
    """A model's whole text as the transcript keeps it."""
    return AssistantMessage.whole(text).content


def reasoning_message(reasoning: str) -> str:
    # In italics, a fence's two lines would pair up as inline code and garble what is between.
    reasoning = re.sub(f"{_BARE_FENCE}|{TEMPLATE_TOKEN}", "", reasoning, flags=re.MULTILINE)
    lines = (line.strip() for line in reasoning.splitlines())
    return "Thinking\n\n" + "\n".join(line and f"_{line}_" for line in lines)
