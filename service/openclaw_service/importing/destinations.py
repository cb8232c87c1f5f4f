"""Which of our sessions an OpenClaw session, or one person's part of it, goes on in.

Keys come from the gateway's own routing, so that the next message finds them.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

from openclaw_service.importing.files import table_in, text_in
from openclaw_service.importing.installation import Installation
from openclaw_service.importing.layouts import OldSession, Transcript
from openclaw_service.importing.report import Report
from openclaw_service.importing.speakers import OWN_CLIENTS, Speaker
from openclaw_store.config import Policies, platform
from openclaw_store.inbound.access import Approvals
from openclaw_store.inbound.admission import Admitter
from openclaw_store.inbound.allowlist import without_prefix
from openclaw_store.values.access import Admission
from openclaw_store.values.inbound import DEFAULT_ACCOUNT, InboundMessage, well_formed

_THREAD = r"(?::(?P<thread_kind>thread|topic):(?P<thread>.+))?"
_GROUP = re.compile(rf"(?P<channel>[^:]+):(?P<kind>group|channel|room):(?P<id>.+?){_THREAD}")
_DIRECT = re.compile(
    rf"(?:(?P<channel>[^:]+):(?:(?P<account>[^:]+):)?)?(?:direct|dm):(?P<id>.+?){_THREAD}"
)
_ANYONE = "*"


class ChannelUser(NamedTuple):
    channel: str
    account: str
    id: str


class TargetSession(NamedTuple):
    """Where a transcript goes, unless its turns say who wrote them."""

    kind: Literal["shared", "personal", "group", "other"]
    key: str
    people: tuple[ChannelUser, ...] = ()
    """Those who could write in it directly."""

    @property
    def sole_writer(self) -> str | None:
        ids = {person.id for person in self.people}
        return ids.pop() if len(ids) == 1 and _ANYONE not in ids else None


def main_key(agent_id: str) -> str:
    return f"agent:{agent_id}:main"


def unattributed_key(transcript: Transcript) -> str:
    """For what is nobody's for certain. No message is routed here, but `erase` looks."""
    return f"{main_key(transcript.session.agent_id)}:imported:{well_formed(transcript.id)}"


class Destinations:
    def __init__(
        self, policies: Policies, approvals: Approvals, source: Installation, report: Report
    ) -> None:
        self._admitter = Admitter(policies)
        self._approvals = approvals
        self._source = source
        self._report = report
        self._route = cache(lambda person: self._locate(*person))
        self._main_names = ("main", "global", text_in(source.config, "session", "mainKey").lower())

    def of(self, transcript: Transcript) -> TargetSession:
        session = transcript.session
        if session.key is None:
            return TargetSession("other", unattributed_key(transcript))
        name = well_formed(session.key)
        name = name.split(":", 2)[-1] if name.startswith("agent:") else name
        writers = tuple(dict.fromkeys(_writers(session)))
        if group := _GROUP.fullmatch(name):
            return TargetSession("group", self._group_key(session, group))
        if name in self._main_names:
            return self._shared(transcript, writers)
        base, _, thread = name.partition(":thread:")
        direct = _DIRECT.fullmatch(name)
        person = writers[0] if writers else direct and _named_in(direct, session)
        if person and (direct or base in self._main_names):
            thread = (direct["thread"] if direct else thread) or ""
            key = self._personal_key(session, person, thread, was_private=bool(direct))
            return TargetSession("personal", key, (person,))
        return TargetSession("other", f"agent:{session.agent_id}:{name}")

    def of_speaker(
        self, transcript: Transcript, destination: TargetSession, speaker: Speaker
    ) -> str:
        """The key for a turn of the shared session that names its sender or its channel."""
        if not speaker.id:
            on_channel = [
                person for person in destination.people if person.channel == speaker.channel
            ]
            return self._common_key(transcript, on_channel) if on_channel else destination.key
        if (person := _identified(speaker, speaker.id, destination.people)) is None:
            return unattributed_key(transcript)
        routed = self._route(person)
        key = _for_agent(routed, transcript.session)
        if speaker.was_owner and not routed.access.owner:
            self._report.warn(
                f"{person.channel}:{person.id} is an owner in OpenClaw but not here, so their "
                f"turns are in {key}. Making them one later moves their chat to the main session, "
                "without those turns: set commands.ownerAllowFrom before you import."
            )
        return key

    def of_namesake(
        self, transcript: Transcript, destination: TargetSession, speaker: Speaker
    ) -> str:
        """The key for a turn of a private chat. OpenClaw merged ids that differ only in case."""
        [person], id = destination.people, speaker.id or ""
        if (
            id == person.id
            or id.lower() != person.id.lower()
            or not platform(person.channel).case_sensitive_ids
        ):
            return destination.key
        return self._personal_key(transcript.session, person._replace(id=id), "", was_private=True)

    def admission(self, chat: InboundMessage) -> Admission:
        case_sensitive = platform(chat.channel).case_sensitive_ids
        return self._admitter.locate(chat, self._approvals, case_sensitive=case_sensitive)

    def _shared(self, transcript: Transcript, writers: tuple[ChannelUser, ...]) -> TargetSession:
        session, people = transcript.session, writers
        if text_in(self._source.config, "session", "dmScope") in ("", "main"):
            people += tuple(ChannelUser(*approval[:3]) for approval in self._source.approvals)
            people += tuple(
                ChannelUser(channel, account, without_prefix(entry, channel))
                for channel, account, allowed in self._source.allowlists()
                for entry in allowed
            )
        key = self._common_key(transcript, people) if people else main_key(session.agent_id)
        return TargetSession("shared", key, people)

    def _common_key(self, transcript: Transcript, people: Sequence[ChannelUser]) -> str:
        """For a turn that any of these may have written."""
        keys = {_for_agent(self._route(person), transcript.session) for person in people}
        return keys.pop() if len(keys) == 1 else unattributed_key(transcript)

    def _personal_key(
        self, session: OldSession, person: ChannelUser, thread: str, *, was_private: bool
    ) -> str:
        routed = self._route(person)
        if was_private and routed.session_key.endswith(":main") and not routed.access.owner:
            self._report.warn(
                'session.dmScope is "main", which everyone shares. Direct chats that were private '
                "in OpenClaw keep sessions of their own, and go on only once that is unset."
            )
            return well_formed(session.key or "")
        if not thread:
            return _for_agent(routed, session)
        if person.channel == "telegram":  # OpenClaw names a private topic `<chat>:<topic>`.
            fields = {"thread_kind": "topic", "thread": thread.rpartition(":")[2]}
        else:
            fields = {"thread": _as_spelled(thread, session)}
        return _for_agent(self._locate(*person, **fields), session)

    def _group_key(self, session: OldSession, key: re.Match[str]) -> str:
        channel, chat, thread = key["channel"], key["id"], key["thread"]
        if channel == "discord" and (parent := _parent_chat(session)) not in ("", chat):
            chat, thread = parent, thread or chat  # There a thread is keyed as a channel.
        routed = self._locate(
            channel,
            DEFAULT_ACCOUNT,
            _as_spelled(chat, session),
            chat_type="group" if key["kind"] == "group" and channel != "matrix" else "channel",
            thread=thread and _as_spelled(thread, session),
            thread_kind=key["thread_kind"] or "thread",
        )
        return _for_agent(routed, session)

    def _locate(self, channel: str, account: str, chat: str, **fields: Any) -> Admission:
        inbound = InboundMessage(channel=channel, account=account, conversation=chat, **fields)
        return self.admission(inbound)


def _for_agent(routed: Admission, session: OldSession) -> str:
    """A conversation stays with the agent that had it, whatever the bindings say now."""
    return f"agent:{session.agent_id}:{routed.session_key.split(':', 2)[2]}"


def _origin(session: OldSession) -> dict[str, Any]:
    return table_in(session.entry, "delivery", "origin") or table_in(session.entry, "origin")


def _writers(session: OldSession) -> Iterator[ChannelUser]:
    """Those whom OpenClaw recorded as writing in a direct session, the latest first."""
    origin, entry = _origin(session), session.entry
    routes = [
        [text_in(origin, name) for name in ("provider", "accountId", "from")],
        *([c["channel"], c["account_id"], c["peer_id"]] for c in session.chats),
    ]
    if not routes[0][2]:
        routes.append([text_in(entry, name) for name in ("lastChannel", "lastAccountId", "lastTo")])
    for channel, account, address in routes:
        # A room or a chat is where replies went, and names no person.
        id = without_prefix(address, channel)
        if channel and id and channel not in OWN_CLIENTS and not re.match(r"[a-z_]+:", id):
            yield ChannelUser(channel, account or DEFAULT_ACCOUNT, id)


def _named_in(key: re.Match[str], session: OldSession) -> ChannelUser | None:
    if not key["channel"]:
        return None
    return ChannelUser(
        key["channel"], key["account"] or DEFAULT_ACCOUNT, _as_spelled(key["id"], session)
    )


def _identified(speaker: Speaker, id: str, people: tuple[ChannelUser, ...]) -> ChannelUser | None:
    """The speaker, with what the message left out filled in if only one answer is possible."""
    if speaker.channel and speaker.account:
        return ChannelUser(speaker.channel, speaker.account, id)
    possible = [person for person in people if speaker.channel in (None, person.channel)]
    possible = [person for person in possible if person.id == id] or possible
    if len({person.channel for person in possible}) == 1:
        return possible[0]._replace(id=id)
    return ChannelUser(speaker.channel, DEFAULT_ACCOUNT, id) if speaker.channel else None


def _parent_chat(session: OldSession) -> str:
    in_key = text_in(session.entry, "parentSessionKey").partition(":discord:channel:")[2]
    return next((chat["parent"] for chat in session.chats if chat["parent"]), in_key)


def _as_spelled(id: str, session: OldSession) -> str:
    """An id from a key, which may be lower-cased, as the platform spells it."""
    places = [_origin(session), table_in(session.entry, "deliveryContext"), *session.chats]
    for value in (value for place in [*places, session.entry] for value in place.values()):
        if isinstance(value, str):
            for found in re.findall(rf"(?:^|:)({re.escape(id)})(?=:|$)", value, re.IGNORECASE):
                if found != found.lower():
                    return str(found)
    return id
