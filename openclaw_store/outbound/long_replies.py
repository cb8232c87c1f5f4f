"""Long replies are cut on a thread. Within their commit, that would hold up every other chat."""

import asyncio
from collections.abc import Sequence

from openclaw_store.outbound.choices import fit_choices
from openclaw_store.outbound.markup import chunk
from openclaw_store.outbound.presented_run import PresentedRun
from openclaw_store.values.reply import Reply

LONG_TEXT = 20_000


async def cut_if_long(replies: Sequence[Reply], run: PresentedRun) -> tuple[Reply, ...]:
    if sum(len(reply.text) for reply in replies) < LONG_TEXT:
        return tuple(replies)
    async with run.clock.busy():
        return await asyncio.to_thread(lambda: tuple(_cut(reply, run) for reply in replies))


def _cut(reply: Reply, run: PresentedRun) -> Reply:
    traits, policy = run.channel.traits, run.reply_policy.chunking
    reply = fit_choices(reply, traits)
    return reply._replace(chunks=tuple(chunk(reply.text, traits, policy, verbatim=reply.verbatim)))
