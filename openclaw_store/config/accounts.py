"""The keys that every channel has. Each of its accounts inherits them, and can set its own."""

from collections.abc import Mapping
from typing import ClassVar, Literal, Self, TypeVar

from openclaw_store.config.agents import Coalesce
from openclaw_store.config.messages import Notices
from openclaw_store.config.policy import (
    AckScope,
    ChunkMode,
    ContextVisibility,
    Locale,
    ReplyToMode,
    TableMode,
)
from openclaw_store.config.section import (
    AgentId,
    Count,
    Ids,
    Name,
    Port,
    Positive,
    Section,
    UrlPath,
    setting,
)
from openclaw_store.values.inbound import InboundMessage

DmPolicy = Literal["pairing", "allowlist", "open", "disabled"]
GroupPolicy = Literal["allowlist", "open", "disabled"]
AllowBots = Literal[True, False, "mentions"]
PreviewMode = Literal["off", "partial"]


class BotLoopProtection(Section):
    enabled: bool = setting(True, "Mute two bots that keep answering each other.")
    max_events_per_window: Positive = setting(20, "The messages that a pair may exchange.")
    window_seconds: Positive = setting(60, "The sliding window that they are counted in.")
    cooldown_seconds: Positive = setting(60, "How long the pair is then muted.")


class Room(Section):
    enabled: bool = setting(True, "False ignores everything said here.")
    require_mention: bool = setting(True, "Answer only when mentioned.")
    group_policy: GroupPolicy = setting("allowlist", "Outranks the account's, if set.")
    allow_from: Ids | None = setting(None, "If set, only these senders, or `roles`, are heard.")
    roles: Ids | None = setting(None, "If set, only these roles, or `allowFrom`, are heard.")
    allow_bots: AllowBots = setting(False, "Outranks the account's, if set.")
    bot_loop_protection: BotLoopProtection = setting({}, "Outranks the account's, key by key.")
    agent_id: AgentId | None = setting(None, "The agent that answers here. Outranks `bindings`.")
    system_prompt: str | None = setting(None, "Added to the agent's instructions, and a group's.")


class Group(Room):
    topics: dict[str, Room] = setting({}, "Settings per topic or thread id, or `*`.")


class Space(Room):
    channels: dict[str, Room] = setting({}, "If any are listed, by id or `*`, only those are used.")


class BlockStreaming(Section):
    enabled: bool | None = setting(None, "Outranks `agents.defaults.blockStreamingDefault`.")
    coalesce: Coalesce | None = setting(None, "Replaces `agents.defaults.blockStreamingCoalesce`.")


class Streaming(Section):
    mode: PreviewMode | None = setting(
        None, "`partial` edits a preview as the model writes. Unset: the platform's way."
    )
    chunk_mode: ChunkMode = setting(
        "length", "`newline` cuts at paragraphs before cutting by size."
    )
    block: BlockStreaming = setting({}, "Sending finished blocks while the model writes.")


class Markdown(Section):
    tables: TableMode | None = setting(None, "How tables are shown. Unset: the platform's way.")


class ReplyToByChatType(Section):
    direct: ReplyToMode | None = setting(None, "In direct chats.")
    group: ReplyToMode | None = setting(None, "In groups.")
    channel: ReplyToMode | None = setting(None, "In channels and rooms.")


class ChannelCommands(Section):
    native: Literal[True, False, "auto"] = setting(
        "auto", "False keeps the chat commands out of the platform's own menu."
    )


class ChannelDefaults(Section):
    group_policy: GroupPolicy = setting("allowlist", "`open` hears every sender in a group.")
    context_visibility: ContextVisibility = setting(
        "all", "Whether the model sees history and quotes from senders who are not listed."
    )
    bot_loop_protection: BotLoopProtection = setting({}, "The guard against bots in a loop.")
    commands: ChannelCommands = setting({}, "The platform's menu of commands.")


class ChannelSettings(ChannelDefaults):
    credential: ClassVar[str | None] = None
    """The field that tells one account from another."""
    variables: ClassVar[Mapping[str, str]] = {}
    """Fields of the default account that an environment variable can fill."""
    other_keys: ClassVar[Mapping[str, str]] = {}
    """Other spellings of its keys, and the keys that they stand for."""

    enabled: bool = setting(True, "False leaves it unconnected.")
    name: str | None = setting(None, "A name for people to read.")
    accounts: dict[str, Self] = setting({}, "Several bots on one platform, each with these keys.")
    default_account: Name | None = setting(None, "The account to use where none is named.")

    dm_policy: DmPolicy = setting("pairing", "Who may write directly. `open` needs `*` listed.")
    allow_from: Ids = setting((), "The ids of senders who may write directly, or `*`.")
    group_allow_from: Ids | None = setting(None, "Who is heard in groups. Unset: `allowFrom`.")
    groups: dict[str, Group] = setting({}, "If any are listed, by id or `*`, only those are used.")
    require_mention: bool = setting(True, "In groups, answer only when mentioned.")
    allow_bots: AllowBots = setting(False, "Hear other bots: always, or when they mention us.")
    history_limit: Count | None = setting(None, "Outranks `messages.groupChat.historyLimit`.")
    dm_history_limit: Count | None = setting(
        None, "In direct chats the model sees only this many of the latest turns. 0 or unset: all."
    )

    response_prefix: str | None = setting(None, "Outranks `messages.responsePrefix`.")
    locale: Locale | None = setting(None, "Outranks `messages.locale`.")
    notices: Notices = setting({}, "Outranks `messages.notices`, name by name.")
    ack_reaction: str | None = setting(None, "Outranks `messages.ackReaction`.")
    ack_reaction_scope: AckScope | None = setting(None, "Outranks `messages.ackReactionScope`.")
    reply_to_mode: ReplyToMode | None = setting(
        None, "Which replies quote the message. Unset: the platform's way."
    )
    reply_to_mode_by_chat_type: ReplyToByChatType = setting({}, "Outranks `replyToMode`.")
    text_chunk_limit: Positive | None = setting(
        None, "The longest message, in UTF-16 units. Unset: the platform's."
    )
    max_lines_per_message: Positive | None = setting(None, "A soft limit. Unset: the platform's.")
    markdown: Markdown = setting({}, "Rendering.")
    streaming: Streaming = setting({}, "Previews, blocks and chunks.")

    @property
    def spaces(self) -> Mapping[str, Space]:
        """Discord's servers or Teams' teams, which hold rooms of their own."""
        return {}

    @property
    def merge_hold_ms(self) -> int:
        """How long direct messages are held to be merged, commands too; 0 where they are not."""
        return 0

    @property
    def inbound_prefix(self) -> str:
        return ""

    @property
    def command_menu(self) -> bool:
        return self.commands.native is not False

    @property
    def lists_rooms(self) -> bool:
        return bool(self.groups or self.spaces)

    def place_of(self, inbound: InboundMessage) -> tuple[str, str | None, str | None]:
        """The arguments for `room`. A group keeps its former id until `groups` has the new one."""
        chat, former = inbound.conversation, inbound.former_conversation
        listed_as = chat if former is None or chat in self.groups else former
        return listed_as, inbound.thread, inbound.guild or inbound.team

    def room(
        self, conversation: str, thread: str | None = None, space: str | None = None
    ) -> Room | None:
        """What holds in one group, with all that it inherits; None if the lists leave it out.

        `space` is the id of the guild or team that the group is in.
        """
        layers = self._room_layers(conversation, thread, space)
        if layers is None:
            return None
        room = Room.model_construct(
            require_mention=self.require_mention,
            group_policy=self.group_policy,
            allow_bots=self.allow_bots,
            bot_loop_protection=self.bot_loop_protection,
        )
        for level in layers:
            for entry in level:
                room = room.overlaid(entry)
        # A named entry is not switched off by the `*` beside it, but is by what holds it.
        enabled = all(level[-1].enabled for level in layers if level)
        prompts = (
            next(filter(None, (e.system_prompt for e in level[::-1])), "") for level in layers
        )
        prompt = "\n\n".join(filter(None, prompts)) or None
        return room.model_copy(update={"enabled": enabled, "system_prompt": prompt})

    def _room_layers(
        self, conversation: str, thread: str | None, space: str | None
    ) -> list[tuple[Room, ...]] | None:
        if space is not None and self.spaces:
            spaces = _entries(self.spaces, space)
            if not spaces:
                return None
            listed = spaces[-1].channels or spaces[0].channels
            rooms = _entries(listed, conversation, thread)
            return [spaces, rooms] if rooms or not listed else None
        groups = _entries(self.groups, conversation)
        if not groups:
            return None if self.lists_rooms else []
        topics = [_entries(group.topics, thread) for group in groups] if thread else []
        return [groups, tuple(topic for entries in topics for topic in entries)]


_Entry = TypeVar("_Entry", bound=Room)


def _entries(listed: Mapping[str, _Entry], *ids: str | None) -> tuple[_Entry, ...]:
    """Those that apply, the most specific last."""
    return tuple(listed[key] for key in ("*", *ids) if key is not None and key in listed)


class WebhookSettings(ChannelSettings):
    webhook_host: Name = setting("127.0.0.1", "The address that the webhook listens on.")
    webhook_port: Port = setting(8787, "Its port, which serves only webhooks.")
    webhook_path: UrlPath = setting("/webhook", "The path that the webhook listens on.")

    @property
    def webhook_endpoint(self) -> tuple[str, int, str]:
        return self.webhook_host, self.webhook_port, self.webhook_path
