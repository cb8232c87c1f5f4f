"""A reply's choices: buttons where the channel has room for them, or else a numbered list."""

import re

from openclaw_store.channel import Traits
from openclaw_store.outbound.fences import closed
from openclaw_store.values.reply import Reply


def fit_choices(reply: Reply, traits: Traits) -> Reply:
    """The reply with only the choices that become buttons, and the others listed in its text."""
    if not (choices := reply.choices):
        return reply
    longest = max(len(choice.label.encode("utf-16-le", "replace")) // 2 for choice in choices)
    fits = len(choices) <= traits.max_choices and longest <= traits.choice_label_limit
    if fits and reply.text.strip():  # Buttons need a text to stand under.
        return reply
    # A choice with an id of its own stands for a command, which the text already names.
    labels = (" ".join(choice.label.split()) for choice in choices if not choice.id)
    text = "\n".join(f"{number}. {label}" for number, label in enumerate(labels, 1))
    if not reply.verbatim:
        text = re.sub(r"[\\`*_~\[\]<>&#|]", r"\\\g<0>", text)
    before = reply.text if reply.verbatim else closed(reply.text)
    text = "\n\n".join(filter(str.strip, (before, text)))
    return reply._replace(text=text, choices=choices if fits else ())
