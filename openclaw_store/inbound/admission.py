"""Whether a message is let in, with what rights, and into which session."""

from functools import lru_cache, partial

from openclaw_store.clock import Millis
from openclaw_store.config import Policies
from openclaw_store.config.accounts import Room
from openclaw_store.config.policy import NO_OVERRIDES
from openclaw_store.inbound.access import AccessRules, Approvals
from openclaw_store.inbound.bots import BotLoops
from openclaw_store.inbound.commands import Interpreter
from openclaw_store.inbound.mentions import Mentions
from openclaw_store.inbound.prompt import command_text
from openclaw_store.inbound.routing import Router
from openclaw_store.limits import MAX_TEXT_BYTES
from openclaw_store.values.access import AccessDecision, Admission
from openclaw_store.values.inbound import LOCAL, InboundMessage, Quote, Sender

_ACCOUNTS_CACHED = 256
_TOO_LONG = f"the text is longer than the limit of {MAX_TEXT_BYTES:,} bytes"


class Admitter:
    """Admits and routes messages by one version of the config, with the `previous` one's counts."""

    def __init__(self, policies: Policies, previous: "Admitter | None" = None) -> None:
        self._policies = policies
        self._access = lru_cache(_ACCOUNTS_CACHED)(partial(AccessRules, policies.config))
        self._router = lru_cache(_ACCOUNTS_CACHED)(partial(Router, policies))
        self._mentions = {agent: Mentions(policies, agent) for agent in policies.agent_ids}
        self._bot_loops: BotLoops = previous._bot_loops if previous else BotLoops()

    def locate(
        self, inbound: InboundMessage, paired: Approvals, *, case_sensitive: bool
    ) -> Admission:
        """Routing alone, for what the operator sends into a chat."""
        account = (inbound.channel, inbound.account, case_sensitive)
        rules, sender = self._access(*account), _sender(inbound)
        owner, room = rules.is_owner(sender, paired), rules.room(inbound)
        chosen = inbound.agent or (room.agent_id if room else None)
        agent_id, session_key = self._router(*account).route(inbound, sender, owner, chosen)
        return Admission(agent_id, session_key, AccessDecision(owner, mentioned=True), "")

    def admit(
        self, inbound: InboundMessage, paired: Approvals, *, case_sensitive: bool, now: Millis
    ) -> Admission:
        located = self.locate(inbound, paired, case_sensitive=case_sensitive)
        rules = self._access(inbound.channel, inbound.account, case_sensitive)
        sender, direct = _sender(inbound), inbound.chat_type == "direct"
        is_bot = sender is not None and sender.is_bot
        room = rules.room(inbound)

        if inbound.from_self or _is_ours(inbound, inbound):
            return _refused(located, "the message is the bot's own")
        if refusal := rules.refusal(inbound, sender, room, paired):
            pairs = rules.settings.enabled and rules.settings.dm_policy == "pairing"
            return _refused(located, refusal)._replace(may_pair=pairs and direct and not is_bot)
        if _is_too_long(inbound):
            notice = "message_too_long" if direct and not is_bot else None
            return _refused(located, _TOO_LONG)._replace(notice=notice)

        mentions = self._mentions.get(located.agent_id)
        if mentions is None:  # The config routes to an agent that it does not list.
            mentions = self._mentions[located.agent_id] = Mentions(self._policies, located.agent_id)
        named, text = mentions.read(command_text(inbound))
        pressed = inbound.choice is not None
        if pressed or (inbound.forwarded and not inbound.forwarded.text):
            text = ""  # A button's label, or someone else's words: neither is obeyed.
        elif inbound.mentioned:
            text = text.lstrip(",:")  # What is left of "@bot, stop".
        mentioned = named or pressed or inbound.mentioned or _is_ours(inbound.reply_to, inbound)
        if is_bot and (refusal := self._bot_refusal(inbound, rules, room, mentioned, now)):
            return _refused(located, refusal)

        owner = located.access.owner
        member = rules.is_member(room, sender, paired)
        access = AccessDecision(
            owner=owner,
            authority=rules.authority(sender, owner=owner, member=member),
            mentioned=mentioned,
            needs_mention=room is not None and room.require_mention,
            mention_detectable=inbound.mentioned is not None or bool(mentions),
            listed=owner or rules.is_heard_in(room, sender),
            hidden_quotes=_hidden_quotes(inbound, rules, room, paired),
            member=owner or member,
            may_say_name=bool(mentions) and not direct and self._is_spoken(inbound, located),
        )
        if not (direct or mentioned or inbound.mentions_others):
            interpreter = Interpreter(access, inbound.chat_type, located.agent_id, self._policies)
            command = interpreter.command(text.strip())
            access = access._replace(mentioned=command is not None and command.authorised)
        return Admission(located.agent_id, located.session_key, access, text)

    def _is_spoken(self, inbound: InboundMessage, located: Admission) -> bool:
        if not any(file.is_audio and not file.transcribed for file in inbound.attachments):
            return False
        return bool(self._policies.run(located.agent_id, NO_OVERRIDES).transcription)

    def _bot_refusal(
        self,
        inbound: InboundMessage,
        rules: AccessRules,
        room: Room | None,
        named: bool,
        now: Millis,
    ) -> str | None:
        settings = room or rules.settings
        if not settings.allow_bots:
            return f"the sender is a bot, and {rules.path}.allowBots is off"
        if settings.allow_bots == "mentions" and not named:
            return f'the bot did not mention us, and {rules.path}.allowBots is "mentions"'
        if self._bot_loops.is_muted(inbound, settings.bot_loop_protection, now):
            return f"the two bots have used up {rules.path}.botLoopProtection, and are cooling down"
        return None


def _sender(inbound: InboundMessage) -> Sender | None:
    """A direct chat with no sender is known by its id."""
    if inbound.sender or inbound.chat_type != "direct" or inbound.channel == LOCAL:
        return inbound.sender
    return Sender(id=inbound.conversation)


def _refused(located: Admission, reason: str) -> Admission:
    return located._replace(access=AccessDecision(), refusal=reason)


def _is_too_long(inbound: InboundMessage) -> bool:
    bodies = (inbound.body_for_agent, inbound.body_for_commands, inbound.command_body)
    for body in (inbound.text, *bodies, inbound.raw_body):
        if body and len(body) > MAX_TEXT_BYTES // 4 and len(body.encode()) > MAX_TEXT_BYTES:
            return True
    return False


def _is_ours(words: InboundMessage | Quote | None, inbound: InboundMessage) -> bool:
    return words is not None and words.sender is not None and words.sender.id == inbound.bot_id


def _hidden_quotes(
    inbound: InboundMessage, rules: AccessRules, room: Room | None, paired: Approvals
) -> tuple[str, ...]:
    visibility = rules.settings.context_visibility
    if visibility == "all":
        return ()
    quotes = {"thread_starter": inbound.thread_starter, "forwarded": inbound.forwarded}
    if visibility != "allowlist_quote":
        quotes["reply_to"] = inbound.reply_to

    def is_visible(quote: Quote) -> bool:
        if _is_ours(quote, inbound) or (quote.sender and rules.is_owner(quote.sender, paired)):
            return True
        if inbound.chat_type == "direct":
            return rules.direct_refusal(quote.sender, paired) is None
        return rules.is_heard_in(room, quote.sender)

    return tuple(field for field, quote in quotes.items() if quote and not is_visible(quote))
