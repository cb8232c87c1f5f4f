"""Who is paired, who is blocked, and where the owners write. All of it is held in memory."""

from collections.abc import Mapping
from typing import NamedTuple

from openclaw_store.inbound.pairing import PairingBook
from openclaw_store.store import rows
from openclaw_store.store.connection import Connection
from openclaw_store.store.loading import load_all
from openclaw_store.values.inbound import InboundMessage
from openclaw_store.values.staff import Block, OwnerChat


class People(NamedTuple):
    """Immutable, so a failed commit has nothing to undo."""

    pairings: PairingBook
    blocks: Mapping[tuple[str, str], Block]
    """By channel and sender id in lower case."""
    owner_chats: Mapping[tuple[str, str, str], OwnerChat]

    def blocking(self, inbound: InboundMessage, *, case_sensitive: bool) -> Block | None:
        if not self.blocks or inbound.sender is None:
            return None
        block = self.blocks.get((inbound.channel, inbound.sender.id.lower()))
        if block and block.blocked_at is not None:
            return None if case_sensitive and block.sender_id != inbound.sender.id else block
        return None

    def with_block(self, block: Block) -> "People":
        return self._replace(blocks={**self.blocks, _key_of(block): block})

    def with_owner_chat(self, chat: OwnerChat) -> "People":
        return self._replace(owner_chats={**self.owner_chats, chat[:3]: chat})


def _key_of(block: Block) -> tuple[str, str]:
    return block.channel, block.sender_id.lower()


async def load_people(connection: Connection) -> People:
    blocks = await load_all(connection, rows.BLOCKS)
    return People(
        PairingBook(await load_all(connection, rows.PAIRINGS)),
        {_key_of(block): block for block in blocks if block.blocked_at is not None},
        {chat[:3]: chat for chat in await load_all(connection, rows.OWNER_CHATS)},
    )
