"""What chat commands say about a session, its settings and themselves."""

from openclaw_store.clock import SECOND
from openclaw_store.config.catalog import with_listed_window
from openclaw_store.inbound.catalogue import COMMANDS, Spec
from openclaw_store.machine.queue import batches_of
from openclaw_store.machine.step import Step
from openclaw_store.values.session import Message
from openclaw_store.values.transcript import Usage

_MAIN_COMMANDS = ("stop", "new", "status", "model", "think", "queue", "whoami", "commands")


def status(step: Step, message: Message) -> str:
    session = step.session
    model = step.policies.run(session.agent_id, session.overrides).models[0]
    window = with_listed_window(model).context_tokens
    used = session.context_tokens or 0
    toggles = ["think", "reasoning", "verbose", "usage"]
    if message.inbound.chat_type != "direct":
        toggles.append("activation")
    values = {
        "session": session.key,
        "state": _state(step, message),
        "model": setting(step, message, "model"),
        "used": f"{used:,}",
        "window": f"{window:,}",
        "share": f"{used / window:.0%}",
        "last_turn": _spent(step, message, session.last_usage),
        "compactions": session.compactions,
        "queue": setting(step, message, "queue"),
        "settings": " · ".join(setting(step, message, name) for name in toggles),
    }
    return step.notice(message, "status", **values)


def totals(step: Step, message: Message) -> str:
    session = _spent(step, message, step.session.total_usage)
    last_turn = _spent(step, message, step.session.last_usage)
    return step.notice(message, "usage_totals", session=session, last_turn=last_turn)


def setting(step: Step, message: Message, name: str) -> str:
    """The value that now holds for what the command of that name sets."""
    overrides = step.session.overrides
    if name == "queue":
        queue = step.policies.queue(message.inbound.channel, overrides)
        options = f"debounce:{queue.debounce_ms}ms cap:{queue.cap} drop:{queue.drop}"
        return step.notice(message, "setting_queue", value=f"{queue.mode} {options}")
    run = step.policies.run(step.session.agent_id, overrides)
    described = COMMANDS[name].setting
    if described is None:
        which = "setting_pinned_model" if overrides.model else "setting_model"
        return step.notice(message, which, value=run.models[0].ref)
    configured = "mention" if message.access.needs_mention else "always"
    special = {"usage": run.usage_footer, "activation": overrides.activation or configured}
    value = special.get(name) or getattr(run, described.name)
    return step.notice(message, f"setting_{name}", value=value)


def choices(step: Step, message: Message, name: str) -> str:
    """The value that holds, and how to change it."""
    lines = [setting(step, message, name)]
    if name in ("model", "models"):
        for number, model in enumerate(step.policies.model_choices(step.session.agent_id), 1):
            lines.append(f"{number}. {model.ref}" + (f" ({model.alias})" if model.alias else ""))
    return "\n".join([*lines, step.notice(message, "how_to_change", usage=COMMANDS[name].usage)])


def identity(step: Step, message: Message) -> str:
    inbound = message.inbound
    ids = {"channel": inbound.channel, "sender": inbound.sender_id, "chat": inbound.conversation}
    lines = [
        step.notice(message, "whoami", **ids),
        inbound.thread and step.notice(message, "whoami_thread", thread=inbound.thread),
        step.notice(message, "whoami_owner" if message.access.owner else "whoami_not_owner"),
    ]
    return "\n".join(filter(None, lines))


def short_help(step: Step, message: Message) -> str:
    specs = (spec for spec in _usable(message) if spec.name in _MAIN_COMMANDS)
    return _listed(step, message, {spec.name: f"/{spec.name}" for spec in specs})


def all_commands(step: Step, message: Message) -> str:
    forms = {spec.name: ", /".join([spec.usage, *spec.aliases]) for spec in _usable(message)}
    return _listed(step, message, forms)


def _listed(step: Step, message: Message, forms: dict[str, str]) -> str:
    """A line for each command, by its name, unless its description is switched off."""
    abouts = ((form, step.notice(message, f"about_{name}")) for name, form in forms.items())
    return "\n".join(f"{form}: {about}" for form, about in abouts if about)


def _usable(message: Message) -> list[Spec]:
    access, chat_type = message.access, message.inbound.chat_type
    return [spec for spec in COMMANDS.values() if spec.allows(access, chat_type)]


def _state(step: Step, message: Message) -> str:
    session = step.session
    parts: list[str] = [session.state]
    if session.run and session.run.slow_since is not None:
        seconds = (step.now - session.run.slow_since) // SECOND
        parts.append(step.notice(message, "status_slow", seconds=seconds))
    if count := len(batches_of(session.having("queued"))):
        which = "status_one_queued" if count == 1 else "status_many_queued"
        parts.append(step.notice(message, which, count=count))
    return ", ".join(filter(None, parts))


def _spent(step: Step, message: Message, usage: Usage) -> str:
    tokens = {"input": f"{usage.tokens - usage.output:,}", "output": f"{usage.output:,}"}
    cost = "" if usage.cost is None else f", ${usage.cost:.4f}"
    return step.notice(message, "usage_tokens", **tokens) + cost
