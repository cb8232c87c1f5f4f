"""What chat commands say about a session, its settings and themselves."""

from openclaw_store.clock import SECOND
from openclaw_store.inbound.catalogue import COMMANDS, Spec
from openclaw_store.machine.queue import batches_of
from openclaw_store.machine.step import Step
from openclaw_store.values.session import Message, Session
from openclaw_store.values.transcript import Usage

_MAIN_COMMANDS = ("stop", "new", "status", "model", "think", "queue", "whoami", "commands")


def status(step: Step, message: Message) -> str:
    session = step.session
    window = step.policies.run(session.agent_id, session.overrides).models[0].context_tokens
    used = session.context_tokens or 0
    toggles = ["think", "reasoning", "verbose", "usage"]
    if message.inbound.chat_type != "direct":
        toggles.append("activation")
    lines = [
        f"Session: {session.key}",
        f"State: {_state(step)}",
        setting(step, message, "model"),
        f"Context: {used:,} of {window:,} tokens ({used / window:.0%})",
        f"Last turn: {_spent(session.last_usage)}",
        f"Compactions: {session.compactions}",
        setting(step, message, "queue"),
        " · ".join(setting(step, message, name) for name in toggles),
    ]
    return "\n".join(lines)


def totals(session: Session) -> str:
    return f"This session: {_spent(session.total_usage)}\nLast turn: {_spent(session.last_usage)}"


def setting(step: Step, message: Message, name: str) -> str:
    """The value that now holds for what the command of that name sets."""
    overrides = step.session.overrides
    if name == "queue":
        queue = step.policies.queue(message.inbound.channel, overrides)
        options = f"debounce:{queue.debounce_ms}ms cap:{queue.cap} drop:{queue.drop}"
        return f"Queue: {queue.mode} {options}"
    run = step.policies.run(step.session.agent_id, overrides)
    described = COMMANDS[name].setting
    if described is None:
        return f"Model: {run.models[0].ref}{' (pinned)' if overrides.model else ''}"
    configured = "mention" if message.access.needs_mention else "always"
    special = {"usage": run.usage_footer, "activation": overrides.activation or configured}
    return f"{described.title}: {special.get(name) or getattr(run, described.name)}"


def choices(step: Step, message: Message, name: str) -> str:
    """The value that holds, and how to change it."""
    lines = [setting(step, message, name)]
    if name in ("model", "models"):
        for number, model in enumerate(step.policies.model_choices(step.session.agent_id), 1):
            lines.append(f"{number}. {model.ref}" + (f" ({model.alias})" if model.alias else ""))
    return "\n".join([*lines, f"To change it: {COMMANDS[name].usage}"])


def identity(message: Message) -> str:
    inbound = message.inbound
    facts = {
        "Channel": inbound.channel,
        "Sender id": inbound.sender_id,
        "Chat id": inbound.conversation,
        "Thread id": inbound.thread,
        "Owner": "yes" if message.access.owner else "no",
    }
    return "\n".join(f"{name}: {value}" for name, value in facts.items() if value)


def short_help(message: Message) -> str:
    specs = (spec for spec in _usable(message) if spec.name in _MAIN_COMMANDS)
    return "\n".join(f"/{spec.name}: {spec.summary}" for spec in specs)


def all_commands(message: Message) -> str:
    lines = []
    for spec in _usable(message):
        aliases = "".join(f", /{alias}" for alias in spec.aliases)
        lines.append(f"{spec.usage}{aliases}: {spec.summary}")
    return "\n".join(lines)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _usable(message: Message) -> list[Spec]:
    access, chat_type = message.access, message.inbound.chat_type
    return [spec for spec in COMMANDS.values() if spec.allows(access, chat_type)]


def _state(step: Step) -> str:
    session = step.session
    parts: list[str] = [session.state]
    if session.run and session.run.slow_since is not None:
        parts.append(f"slow for {(step.now - session.run.slow_since) // SECOND} s")
    if waiting := batches_of(session.having("queued")):
        parts.append(f"{counted(len(waiting), 'message')} queued")
    return ", ".join(parts)


def _spent(usage: Usage) -> str:
    cost = "" if usage.cost is None else f", ${usage.cost:.4f}"
    return f"{usage.tokens - usage.output:,} tokens in, {usage.output:,} out{cost}"
