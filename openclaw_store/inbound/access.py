"""Who may write to one account, who owns it, and which commands they have."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from openclaw_store.config import Config
from openclaw_store.config.accounts import Room
from openclaw_store.inbound.allowlist import Allowlist, without_prefix
from openclaw_store.values.access import Authority
from openclaw_store.values.inbound import DEFAULT_ACCOUNT, LOCAL, InboundMessage, Sender
from openclaw_store.values.pairing import PairedSender

Approvals = Mapping[tuple[str, str, str], PairedSender]
"""By channel, account and sender id."""

_CACHE_SIZE = 1024


class AccessRules:
    def __init__(self, config: Config, channel: str, account: str, case_sensitive: bool) -> None:
        self.settings = settings = config.channels.account(channel, account)
        self._room = lru_cache(_CACHE_SIZE)(settings.room)
        self._channel, self._account, self._case_sensitive = channel, account, case_sensitive
        self._is_chat_token = channel == LOCAL and account != DEFAULT_ACCOUNT
        """Its holder can name any sender, so no list of ids counts."""
        self._list = lru_cache(_CACHE_SIZE)(self._parse)
        self.path = f"channels.{channel}"
        """Where this account's keys are in the config."""
        if account in config.channels.account(channel).accounts:
            self.path += f".accounts.{account}"

        self._direct = self._list(settings.allow_from)
        for_groups = settings.group_allow_from
        self._in_groups = self._direct if for_groups is None else self._list(for_groups)
        self._owners = self._list(config.commands.owner_allow_from)
        self._sole_entry = self._parse(_sole_entry(config, channel))
        lists = config.commands.allow_from
        self._commanders = (
            None if lists is None else self._list(lists.get(channel, lists.get("*", ())))
        )

    def room(self, inbound: InboundMessage) -> Room | None:
        is_direct = inbound.chat_type == "direct"
        return None if is_direct else self._room(*self.settings.place_of(inbound))

    def refusal(
        self,
        inbound: InboundMessage,
        sender: Sender | None,
        room: Room | None,
        paired: Approvals,
    ) -> str | None:
        if self._channel == LOCAL and (inbound.chat_type == "direct" or not self.settings.groups):
            return None  # Its clients hold the gateway's token.
        if not self.settings.enabled:
            return f"{self.path} is not enabled"
        if inbound.chat_type == "direct":
            return self.direct_refusal(sender, paired)
        return self._group_refusal(inbound, room)

    def direct_refusal(self, sender: Sender | None, paired: Approvals) -> str | None:
        policy = self.settings.dm_policy
        if policy == "disabled":
            return f'{self.path}.dmPolicy is "disabled"'
        if self._direct.admits(sender):
            return None
        if policy != "pairing":
            return f'the sender is not in {self.path}.allowFrom, and dmPolicy is "{policy}"'
        if self._approval(sender, paired):
            return None
        return f'the sender is not paired, nor in {self.path}.allowFrom, and dmPolicy is "pairing"'

    def _group_refusal(self, inbound: InboundMessage, room: Room | None) -> str | None:
        chat = f"chat {inbound.conversation}"
        if (room or self.settings).group_policy == "disabled":
            return f'{self.path}.groupPolicy is "disabled" for {chat}'
        if room is None:
            return f"{chat} is not among the groups listed under {self.path}"
        if not room.enabled:
            return f"{chat} is not enabled under {self.path}"
        if self.is_heard_in(room, inbound.sender):
            return None
        if _has_own_list(room):
            return f"the sender is not in the allowFrom or roles of {chat} under {self.path}"
        if room.group_policy == "open" or self._channel == LOCAL or self._is_listed_whole(inbound):
            return None
        lack = "lacks the sender" if self._in_groups else "is empty"
        return f'{self.path}.groupAllowFrom {lack}, and groupPolicy is "allowlist" for {chat}'

    def is_heard_in(self, room: Room | None, sender: Sender | None) -> bool:
        """The list for that room, or with None for direct chats, admits the sender."""
        return self._senders(room).admits(sender) or _has_role(sender, room)

    def is_member(self, room: Room | None, sender: Sender | None, paired: Approvals) -> bool:
        """Listed in person, or paired."""
        return not self._is_chat_token and (
            self._direct.names(sender)
            or self._senders(room).names(sender)
            or _has_role(sender, room)
            or self._approval(sender, paired) is not None
        )

    def is_owner(self, sender: Sender | None, paired: Approvals) -> bool:
        if self._channel == LOCAL:
            return sender is None and not self._is_chat_token
        approval = self._approval(sender, paired)
        if self._owners.names(sender) or (approval and approval.owner):
            return True
        return self._sole_entry.names(sender) and not any(a.owner for a in paired.values())

    def authority(self, sender: Sender | None, *, owner: bool, member: bool) -> Authority:
        if self._commanders is None or (owner and self._channel == LOCAL):
            return "full" if owner else "member" if member else "guest"
        if self._is_chat_token:
            return "guest" if self._commanders.everyone else "none"
        return "full" if self._commanders.admits(sender) else "none"

    def _approval(self, sender: Sender | None, paired: Approvals) -> PairedSender | None:
        return paired.get((self._channel, self._account, sender.id)) if sender else None

    def _senders(self, room: Room | None) -> Allowlist:
        if room is None:
            return self._direct
        return self._list(room.allow_from or ()) if _has_own_list(room) else self._in_groups

    def _is_listed_whole(self, inbound: InboundMessage) -> bool:
        """With no list of senders at all, naming a group admits its people. `*` does not."""
        settings = self.settings
        if settings.group_allow_from is not None or self._in_groups:
            return False
        named = [*settings.groups, *settings.spaces]
        named += [name for space in settings.spaces.values() for name in space.channels]
        chat, _, space = settings.place_of(inbound)
        return chat in named or space in named

    def _parse(self, entries: Iterable[str]) -> Allowlist:
        return Allowlist(entries, self._channel, case_sensitive=self._case_sensitive)


def _has_own_list(room: Room) -> bool:
    return room.allow_from is not None or room.roles is not None


def _has_role(sender: Sender | None, room: Room | None) -> bool:
    return bool(sender and room and room.roles and set(room.roles) & set(sender.roles))


def _sole_entry(config: Config, channel: str) -> list[str]:
    """A gateway that admits just one person, and names no owner, is that person's."""
    channels = config.channels
    entries = {
        (name, without_prefix(entry, name))
        for name in channels.configured
        if name != LOCAL
        for account in channels.account_ids(name)
        for entry in channels.account(name, account).allow_from
    }
    if config.commands.owner_allow_from or len(entries) != 1:
        return []
    return [entry for name, entry in entries if name == channel]
