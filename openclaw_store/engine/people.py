"""Who is paired, who is blocked, and where the owners write. All of it is held in memory."""

from collections.abc import Mapping
from typing import NamedTuple

from openclaw_store.config import Config
from openclaw_store.inbound.allowlist import without_prefix
from openclaw_store.inbound.pairing import PairingBook
from openclaw_store.store import rows
from openclaw_store.store.connection import Connection
from openclaw_store.store.loading import load_all
from openclaw_store.values.inbound import LOCAL, InboundMessage, Sender
from openclaw_store.values.staff import Block, OwnerChat


class People(NamedTuple):
    """Immutable, so a failed commit has nothing to undo."""

    pairings: PairingBook
    blocks: Mapping[tuple[str, str], Block]
    """By channel and sender id in lower case."""
    owner_chats: Mapping[tuple[str, str, str], OwnerChat]

    removals: int = 0
    """How often someone has lost their access. An admission from before the last is stale."""

    def block_of(self, channel: str, sender_id: str) -> Block | None:
        block = self.blocks.get((channel, sender_id.lower()))
        return block if block and block.blocked_at is not None else None

    def is_blocked(self, inbound: InboundMessage, *, case_sensitive: bool) -> bool:
        if not self.blocks or inbound.sender is None:
            return False
        block = self.block_of(inbound.channel, inbound.sender.id)
        return block is not None and (not case_sensitive or block.sender_id == inbound.sender.id)

    def possible_owner_chats(self, config: Config) -> list[InboundMessage]:
        """The direct chats of all who may be owners. One who never wrote is reached by their id."""
        accounts = [each for each in config.channels.enabled_accounts() if each[0] != LOCAL]
        people = [key for key, paired in self.pairings.paired.items() if paired.owner]
        for channel, account, settings in accounts:
            listed = [without_prefix(entry, channel) for entry in settings.allow_from]
            for entry in config.commands.owner_allow_from or listed:
                sender_id = without_prefix(entry, channel)
                # The same digits on another platform would be somebody else.
                if sender_id != entry or sender_id in listed or len(accounts) == 1:
                    people.append((channel, account, sender_id))
        chats = {
            person: InboundMessage(
                channel=person[0],
                account=person[1],
                conversation=person[2],
                sender=Sender(id=person[2]),
            )
            for person in people
        }
        chats |= {person: chat.origin for person, chat in self.owner_chats.items()}
        enabled = {each[:2] for each in accounts}
        return [chat for person, chat in chats.items() if person[:2] in enabled]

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
