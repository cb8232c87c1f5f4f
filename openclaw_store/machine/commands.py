"""Carrying out chat commands. `inbound/catalogue.py` lists them."""

from collections.abc import Callable, Mapping

from openclaw_store.config.policy import Overrides, QueueMode
from openclaw_store.inbound.catalogue import COMMANDS
from openclaw_store.inbound.commands import Command, Interpreter
from openclaw_store.inbound.settings import BadValue, changes_for, thinking_refusal
from openclaw_store.machine import approvals, reports, runs, schedules
from openclaw_store.machine.queue import offer
from openclaw_store.machine.step import Step
from openclaw_store.outbound.composer import framed
from openclaw_store.values.reply import Reply
from openclaw_store.values.session import WAITING, Message

Handler = Callable[[Step, Message, Command], str | None]
"""Returns the acknowledgement, or None where the message has become a turn."""


def execute(step: Step, message: Message, command: Command) -> None:
    try:
        if command.refusal:
            raise command.refusal
        answer = HANDLERS.get(command.name, _configure)(step, message, command)
    except BadValue as hint:
        answer = step.notice(message, hint.notice, **hint.values)
    if answer is not None:
        step.close([message], "command")
        _say(step, message, answer)


def _stop(step: Step, message: Message, command: Command) -> str:
    session = step.session
    waiting = sum(m.status in WAITING for m in session.messages) + len(session.approvals)
    step.audit(message, "stop", session.key)
    runs.stop(step)
    if waiting:
        which = "stopped_with_one" if waiting == 1 else "stopped_with_many"
        return step.notice(message, which, count=waiting)
    return step.notice(message, "stopped" if session.run else "nothing_to_stop")


def _new(step: Step, message: Message, command: Command) -> str | None:
    text = command.args
    if command.name == "new" and text and interpreter_for(step, message).may_use("model"):
        model = step.policies.resolve_model(step.session.agent_id, text)
        if model is not None:
            step.set_overrides(step.session.overrides._replace(model=model.ref))
            text = ""
    runs.reset(step)
    step.audit(message, "reset", step.session.key)
    started = step.notice(message, "new_session")
    if _prompt(step, message, text, command.pasted):
        _say(step, message, started)
        return None
    if started and interpreter_for(step, message).may_use("model"):
        return f"{started} {reports.setting(step, message, 'model')}"
    return started


def _steer(step: Step, message: Message, command: Command) -> str | None:
    if _prompt(step, message, command.args, command.pasted, "steer" if step.session.run else None):
        return None
    return step.notice(message, "steer_needs_text", usage=COMMANDS["steer"].usage)


def _compact(step: Step, message: Message, command: Command) -> str | None:
    if not step.session.context:
        return step.notice(message, "nothing_to_compact")
    offer(step, (message._replace(kind="compact", words=command.args),), "followup")
    if any(waiting.id == message.id for waiting in step.session.having("queued")):
        _say(step, message, step.notice(message, "compact_queued"))
    return None


def _usage(step: Step, message: Message, command: Command) -> str:
    if command.args.lower() == "cost":
        return reports.totals(step, message)
    return _configure(step, message, command)


def _activation(step: Step, message: Message, command: Command) -> str:
    if message.inbound.chat_type == "direct":
        return step.notice(message, "activation_needs_group")
    return _configure(step, message, command)


def _configure(step: Step, message: Message, command: Command) -> str:
    """Change the session's settings, all or none, and say what they now are."""
    asked = [(command.name, command.args), *command.more]
    changes = [
        changes_for(COMMANDS[name], args, step.session.agent_id, step.policies)
        for name, args in asked
    ]
    merged = {name: value for change in changes for name, value in change.items()}
    settings = step.session.overrides._replace(**merged)
    if refusal := thinking_refusal(
        Overrides(**merged), settings, step.session.agent_id, step.policies
    ):
        raise refusal
    if settings != step.session.overrides:
        step.audit(message, command.name, step.session.key)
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
    "reminders": schedules.run_reminders_command,
    "approve": approvals.run_decision_command,
    "deny": approvals.run_decision_command,
    "start": lambda step, message, _: step.notice(message, "start"),
    "activation": _activation,
    "status": lambda step, message, _: reports.status(step, message),
    "whoami": lambda step, message, _: reports.identity(step, message),
    "help": lambda step, message, _: reports.short_help(step, message),
    "commands": lambda step, message, _: reports.all_commands(step, message),
}
"""A command that is not here changes a setting."""


def _prompt(
    step: Step, message: Message, text: str, pasted: str, mode: QueueMode | None = None
) -> bool:
    """Make a turn of the text that followed a command. False if there is nothing to answer."""
    intent = interpreter_for(step, message).prompt(text)
    words = "\n".join(filter(None, (intent.text, pasted)))  # No directive in it is obeyed.
    if not words and not message.inbound.attachments:
        step.set_overrides(intent.overrides.over(step.session.overrides))
        return False
    offer(step, (message._replace(words=words, overrides=intent.overrides),), mode)
    return True


def interpreter_for(step: Step, message: Message) -> Interpreter:
    chat_type, agent_id = message.inbound.chat_type, step.session.agent_id
    return Interpreter(message.access, chat_type, agent_id, step.policies)


def _say(step: Step, message: Message, text: str) -> None:
    if text:
        run = step.policies.run(step.session.agent_id, step.session.overrides)
        reply, policy = Reply("command", text, verbatim=True), step.reply_policy(message)
        step.post(framed(reply, policy, run, [message.inbound.id], first=True), message)
