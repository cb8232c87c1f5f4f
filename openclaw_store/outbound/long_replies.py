"""Long replies are cut on a thread. Within their commit, that would hold up every other chat."""

import asyncio
from collections.abc import Sequence

from openclaw_store.outbound.markup import chunk
from openclaw_store.outbound.reply import Reply
from openclaw_store.outbound.stage import Stage

LONG_TEXT = 20_000


async def cut_if_long(replies: Sequence[Reply], stage: Stage) -> tuple[Reply, ...]:
    if sum(len(reply.text) for reply in replies) < LONG_TEXT:
        return tuple(replies)
    async with stage.clock.busy():
        return await asyncio.to_thread(lambda: tuple(_cut(reply, stage) for reply in replies))


def _cut(reply: Reply, stage: Stage) -> Reply:
    traits, policy = stage.channel.traits, stage.reply_policy.chunking
    return reply._replace(chunks=tuple(chunk(reply.text, traits, policy, verbatim=reply.verbatim)))
