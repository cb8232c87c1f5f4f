"""Fitting a reply to its channel: its choices, and the chunks of a long one."""

import asyncio
import re
from collections.abc import Sequence

from openclaw_store.channel import Traits
from openclaw_store.clock import Clock
from openclaw_store.config.policy import ChunkPolicy
from openclaw_store.outbound.fences import closed
from openclaw_store.outbound.markup import chunk, utf16_length, would_import
from openclaw_store.values.reply import Reply

LONG_TEXT = 20_000


async def cut_ahead(
    replies: Sequence[Reply], traits: Traits, policy: ChunkPolicy, clock: Clock
) -> tuple[Reply, ...]:
    """Chunk replies on a thread, if within their commit that would hold up every other chat."""
    imports = any(would_import(r.text, traits, policy, verbatim=r.verbatim) for r in replies)
    if not imports and sum(len(reply.text) for reply in replies) < LONG_TEXT:
        return tuple(replies)

    def cut(reply: Reply) -> Reply:
        reply = fit_choices(reply, traits)
        chunks = chunk(reply.text, traits, policy, verbatim=reply.verbatim)
        return reply._replace(chunks=tuple(chunks))

    async with clock.busy():
        return await asyncio.to_thread(lambda: tuple(map(cut, replies)))


def fit_choices(reply: Reply, traits: Traits) -> Reply:
    """The reply with only the choices that become buttons, and the others listed in its text."""
    if not (choices := reply.choices):
        return reply
    longest = max(utf16_length(choice.label) for choice in choices)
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
