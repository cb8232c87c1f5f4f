"""Carrying out chat commands. `inbound/catalogue.py` lists them."""

from collections.abc import Callable, Mapping

from openclaw_store.config.policy import Overrides, QueueMode
from openclaw_store.inbound.catalogue import COMMANDS
from openclaw_store.inbound.commands import Command, Interpreter
from openclaw_store.inbound.settings import BadValue, changes_for, thinking_refusal
from openclaw_store.machine import reports, runs
from openclaw_store.machine.queue import offer
from openclaw_store.machine.step import Step
from openclaw_store.outbound.composer import framed
from openclaw_store.values.reply import Reply
from openclaw_store.values.session import Message

Handler = Callable[[Step, Message, Command], str | None]
"""Returns the acknowledgement, or None where the message has become a turn."""

_STARTED = "New session started."


def execute(step: Step, message: Message, command: Command) -> None:
    answer = command.refusal or HANDLERS.get(command.name, _configure)(step, message, command)
    if answer is not None:
        step.close([message], "command")
        _say(step, message, answer)


def _stop(step: Step, message: Message, command: Command) -> str:
    session = step.session
    waiting = len(session.having("debouncing")) + len(session.having("queued"))
    runs.stop(step)
    if waiting:
        return f"Stopped, and cancelled {reports.counted(waiting, 'waiting message')}."
    return "Stopped." if session.run else "There is nothing to stop."


def _new(step: Step, message: Message, command: Command) -> str | None:
    text = command.args
    if command.name == "new" and text and interpreter_for(step, message).may_use("model"):
        model = step.policies.resolve_model(step.session.agent_id, text)
        if model is not None:
            step.set_overrides(step.session.overrides._replace(model=model.ref))
            text = ""
    runs.reset(step)
    if _prompt(step, message, text):
        _say(step, message, _STARTED)
        return None
    return f"{_STARTED} {reports.setting(step, message, 'model')}"


def _steer(step: Step, message: Message, command: Command) -> str | None:
    if _prompt(step, message, command.args, "steer" if step.session.run else None):
        return None
    return f"Say what to add: {COMMANDS['steer'].usage}"


def _compact(step: Step, message: Message, command: Command) -> str | None:
    if not step.session.context:
        return "There is nothing to compact."
    offer(step, (message._replace(kind="compact", words=command.args),), "followup")
    if any(waiting.id == message.id for waiting in step.session.having("queued")):
        _say(step, message, "I will compact once the messages ahead of this are answered.")
    return None


def _usage(step: Step, message: Message, command: Command) -> str:
    if command.args.lower() == "cost":
        return reports.totals(step.session)
    return _configure(step, message, command)


def _activation(step: Step, message: Message, command: Command) -> str:
    if message.inbound.chat_type == "direct":
        return "/activation is for groups. Here I answer every message."
    return _configure(step, message, command)


def _configure(step: Step, message: Message, command: Command) -> str:
    """Change the session's settings, all or none, and say what they now are."""
    asked = [(command.name, command.args), *command.more]
    try:
        changes = [
            changes_for(COMMANDS[name], args, step.session.agent_id, step.policies)
            for name, args in asked
        ]
    except BadValue as hint:
        return str(hint)
    merged = {name: value for change in changes for name, value in change.items()}
    settings = step.session.overrides._replace(**merged)
    if refusal := thinking_refusal(
        Overrides(**merged), settings, step.session.agent_id, step.policies
    ):
        return refusal
    step.set_overrides(settings)
    lines = [
        reports.setting(step, message, name) if change else reports.choices(step, message, name)
        for (name, _), change in zip(asked, changes, strict=True)
    ]
    return "\n".join(lines)


HANDLERS: Mapping[str, Handler] = {
    "stop": _stop,
    "new": _new,
    "reset": _new,
    "steer": _steer,
    "compact": _compact,
    "usage": _usage,
    "activation": _activation,
    "status": lambda step, message, _: reports.status(step, message),
    "whoami": lambda step, message, _: reports.identity(message),
    "help": lambda step, message, _: reports.short_help(message),
    "commands": lambda step, message, _: reports.all_commands(message),
}
"""A command that is not here changes a setting."""


def _prompt(step: Step, message: Message, text: str, mode: QueueMode | None = None) -> bool:
    """Make a turn of the text that followed a command. False if there is nothing to answer."""
    _, words, overrides = interpreter_for(step, message).prompt(text)
    if not words and not message.inbound.attachments:
        step.set_overrides(overrides.over(step.session.overrides))
        return False
    offer(step, (message._replace(words=words, overrides=overrides),), mode)
    return True


def interpreter_for(step: Step, message: Message) -> Interpreter:
    chat_type, agent_id = message.inbound.chat_type, step.session.agent_id
    return Interpreter(message.access, chat_type, agent_id, step.policies)


def _say(step: Step, message: Message, text: str) -> None:
    inbound, session = message.inbound, step.session
    run = step.policies.run(session.agent_id, session.overrides)
    policy = step.policies.reply(
        inbound.channel, inbound.account, inbound.chat_type, session.agent_id
    )
    reply = Reply("command", text, verbatim=True)
    step.post(framed(reply, policy, run, [inbound.id], first=True), message)
