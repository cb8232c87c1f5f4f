"""Which agent answers a message, and in which session."""

import re

from openclaw_store.config import Policies
from openclaw_store.config.sessions import Binding, BindingMatch, DmScope, Peer
from openclaw_store.inbound.allowlist import Allowlist
from openclaw_store.values.inbound import DEFAULT_ACCOUNT, InboundMessage, Sender

# Ids may hold colons. Only those that could be read as a part of the key itself are escaped.
# So is NUL, at which SQLite's functions cut a text.
_AMBIGUOUS = re.compile(r"[%\0]|:(?=(?:thread|topic)(?::|$))|(?<=^direct):|(?<=^owner):")


class Router:
    """The bindings and linked identities of one account."""

    def __init__(self, policies: Policies, channel: str, account: str, case_sensitive: bool):
        session = policies.config.session
        self._default_agent, self._default_scope = policies.default_agent, session.dm_scope
        self._case_sensitive = case_sensitive
        self._channel, self._account = _segment(channel), _segment(account)
        self._bindings = [
            binding
            for binding in policies.config.bindings
            if binding.match.channel.lower() == channel.lower()
            and (binding.match.account_id or DEFAULT_ACCOUNT).lower() in ("*", account.lower())
        ]
        self._links = {
            _escaped(name.lower()): Allowlist(ids, channel, case_sensitive=case_sensitive)
            for name, ids in session.identity_links.items()
        }

    def route(
        self, inbound: InboundMessage, sender: Sender | None, owner: bool, agent_id: str | None
    ) -> tuple[str, str]:
        """The agent's id and the session's key. An `agent_id` outranks the bindings."""
        binding = self._binding(inbound, sender) if self._bindings else None
        agent_id = agent_id or (binding.agent_id if binding else self._default_agent)
        if inbound.is_from_chat_token:  # Its people share no session with anyone else's.
            chat = self._id(_chat_id(inbound, sender))
            place = f"{self._channel}:{self._account}:{inbound.chat_type}:{chat}"
        elif inbound.chat_type == "direct":
            scope = (binding.session.dm_scope if binding else None) or self._default_scope
            place = self._direct(
                inbound, sender, scope or ("main" if owner else "per-channel-peer")
            )
        else:
            chat = self._id(inbound.former_conversation or inbound.conversation)
            place = f"{self._channel}:{inbound.chat_type}:{chat}"
        if inbound.thread is not None:
            place += f":{inbound.thread_kind}:{self._id(inbound.thread)}"
        return agent_id, f"agent:{agent_id}:{place}"

    def _direct(self, inbound: InboundMessage, sender: Sender | None, scope: DmScope) -> str:
        if scope == "main":
            return "main"
        # Only the owner, on the local channel, writes with no sender.
        peer = self._peer(sender) if sender else f"owner:{self._id(inbound.conversation)}"
        if scope == "per-peer":
            return f"direct:{peer}"
        if scope == "per-channel-peer":
            return f"{self._channel}:direct:{peer}"
        return f"{self._channel}:{self._account}:direct:{peer}"

    def _peer(self, sender: Sender) -> str:
        for name, ids in self._links.items():
            if ids.names(sender):
                return name
        peer = self._id(sender.id)
        # Someone whose id happens to be a linked person's name is not that person.
        return f"%%{peer}" if peer in self._links else peer

    def _binding(self, inbound: InboundMessage, sender: Sender | None) -> Binding | None:
        ranked = [
            (tier, position)
            for position, binding in enumerate(self._bindings)
            if (tier := self._tier(binding.match, inbound, sender)) is not None
        ]
        return self._bindings[min(ranked)[1]] if ranked else None

    def _tier(
        self, match: BindingMatch, inbound: InboundMessage, sender: Sender | None
    ) -> int | None:
        """How closely the binding fits, 0 being best; None if it does not."""
        if match.guild_id not in (None, inbound.guild) or match.team_id not in (None, inbound.team):
            return None
        if match.roles and set(match.roles).isdisjoint(sender.roles if sender else ()):
            return None
        if match.peer:
            return self._peer_tier(match.peer, inbound, sender)
        # A peer has tiers 0 to 2. The last is for a binding that names only the channel.
        given = (match.roles, match.guild_id, match.team_id, match.account_id != "*")
        return next((tier for tier, field in enumerate(given, 3) if field), 3 + len(given))

    def _peer_tier(self, peer: Peer, inbound: InboundMessage, sender: Sender | None) -> int | None:
        if (peer.kind == "direct") != (inbound.chat_type == "direct"):
            return None
        chat = _chat_id(inbound, sender)
        exact = whole = [chat, inbound.former_conversation or chat]
        if inbound.thread is not None:
            exact = [f"{chat}:{inbound.thread_kind}:{inbound.thread}", inbound.thread]
        for tier, ids in enumerate((exact, whole, ["*"])):
            if self._id(peer.id) in map(self._id, ids):
                return tier
        return None

    def _id(self, platform_id: str) -> str:
        return _escaped(platform_id if self._case_sensitive else platform_id.lower())


def _chat_id(inbound: InboundMessage, sender: Sender | None) -> str:
    """A direct chat is known by its person."""
    return sender.id if sender and inbound.chat_type == "direct" else inbound.conversation


def _escaped(part: str) -> str:
    return _AMBIGUOUS.sub(lambda found: f"%{ord(found[0]):02x}", part)


def _segment(name: str) -> str:
    return name.lower().replace("%", "%25").replace(":", "%3a")
