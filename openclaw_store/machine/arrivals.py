"""A message's way in: command or text, debounce, the mention gate, and then the queue."""

from openclaw_store.clock import MINUTE, Millis, day_of
from openclaw_store.config import Policies
from openclaw_store.config.policy import InboundPolicy
from openclaw_store.inbound import batching
from openclaw_store.inbound.catalogue import COMMANDS
from openclaw_store.inbound.commands import Command, Interpreter
from openclaw_store.inbound.mentions import Mentions
from openclaw_store.inbound.prompt import coalesced_text, with_transcript, words_of
from openclaw_store.inbound.settings import thinking_refusal
from openclaw_store.machine import budgets
from openclaw_store.machine.commands import execute, interpreter_for
from openclaw_store.machine.effects import React, Transcribe
from openclaw_store.machine.events import (
    BatchDue,
    CommandGiven,
    MessageArrived,
    MessageEdited,
    Transcribed,
)
from openclaw_store.machine.queue import MOST_WINDOWS, batches_of, offer
from openclaw_store.machine.runs import end_run
from openclaw_store.machine.step import Step
from openclaw_store.values.session import (
    Batch,
    Message,
    SenderDay,
    SenderSpending,
    Session,
    Spending,
)

MAX_DEBOUNCING = 200
"""In all of a session's batches. Beyond that, the oldest batch waits no longer."""
TRANSCRIPT_WAIT: Millis = 5 * MINUTE
"""The longest that a group's voice note waits to learn whether it calls the bot."""

_PROMPTING = ("new", "reset", "steer")
"""The commands that make a turn of what follows them."""


def read(session: Session, message: Message, policies: Policies) -> MessageArrived | CommandGiven:
    """Decide whether a message is a command, and take the directives out of one that is not."""
    inbound = message.inbound
    if batching.continues_paste(session, message):
        message = message._replace(command_text="")
    message, command = _interpreted(session, message, policies)
    policy = policies.inbound(inbound.channel, inbound.account, inbound.chat_type, session.agent_id)
    if command and not (policy.coalesce or _awaits_parts(message, command)):
        return CommandGiven(message, command)
    return MessageArrived(message)


def run_command(step: Step, event: CommandGiven) -> None:
    message, command = event.message, event.command
    is_for_staff = step.session.taken_over_by and not message.access.owner
    if is_for_staff and (command.authorised or _is_addressed(step.session, message)):
        offer(step, (message,))  # They read it like any other text.
    elif command.authorised:
        execute(step, message, command)
    else:
        reason = f"the sender may not use /{command.name}; see commands.allowFrom"
        step.close([message.without_text()], "rejected", reason)


def debounce(step: Step, event: MessageArrived) -> None:
    message = event.message
    if not message.access.may_say_name:
        _add_to_batch(step, message)
    elif _is_addressed(step.session, message) or budgets.used_up(step, message):
        _add_to_batch(step, message._replace(access=message.access._replace(may_say_name=False)))
    else:
        _await_transcript(step, message)
    if len(debouncing := step.session.having("debouncing")) > MAX_DEBOUNCING:
        _release(step, batches_of(debouncing)[0])


def resume_transcripts(step: Step) -> None:
    """After a restart, ask again for those that were being made."""
    for message in step.session.having("debouncing"):
        if message.access.may_say_name:
            _await_transcript(step, message)


def take_speech(step: Step, event: Transcribed) -> None:
    """A voice note's words become its text. If it was waiting for them, they may call the bot."""
    session = step.session
    message = next((m for m in session.messages if m.id == event.message_id), None)
    if event.usage:
        asker = message or next(reversed(session.having("running")), None)
        step.rows.append(
            Spending(step.now, session.agent_id, session.key, event.model, event.usage)
        )
        if asker and asker.payer:
            day = SenderDay(day_of(step.now), session.agent_id, asker.route.channel, asker.payer)
            step.rows.append(SenderSpending(day, 1, event.usage))
    if message and message.status == "debouncing" and message.access.may_say_name:
        named, _ = Mentions(step.policies, session.agent_id).read(event.text)
        access = message.access._replace(mentioned=named, may_say_name=False)
        _release(step, (with_transcript(message, event.text)._replace(access=access),))
    elif message and (message.held or message.status == "running"):
        step.keep(with_transcript(message, event.text))


def release_due(step: Step, event: BatchDue) -> None:
    debouncing = step.session.having("debouncing")
    _release(step, tuple(message for message in debouncing if message.batch_id == event.batch_id))


def edit(step: Step, event: MessageEdited) -> None:
    """A message that still waits gets its new text. An edit is never run as a command."""
    for old in step.session.messages:
        if old.id == event.message.id and old.status != "running":
            is_pasted = old.words and not old.command_text
            edited = event.message._replace(command_text="") if is_pasted else event.message
            new, command = _interpreted(step.session, edited, step.policies)
            if command and command.name == ("compact" if old.kind == "compact" else "steer"):
                intent = interpreter_for(step, new).prompt(command.args)
                new = new._replace(words=intent.text, overrides=intent.overrides)
            held = command is not None and batching.is_unfinished(new)
            step.keep(
                old._replace(
                    inbound=new.inbound,
                    access=new.access,
                    command_text="" if held else new.command_text,
                    words=new.words,
                    overrides=new.overrides,
                )
            )


def _interpreted(
    session: Session, message: Message, policies: Policies
) -> tuple[Message, Command | None]:
    inbound, text = message.inbound, message.command_text
    interpreter = Interpreter(message.access, inbound.chat_type, session.agent_id, policies)
    command = interpreter.command(text.strip())
    if command is None:
        message = _as_prompt(interpreter, message)
        refusal = thinking_refusal(message.overrides, session.overrides, session.agent_id, policies)
        if refusal and _is_addressed(session, message):
            command = Command("think", refusal=refusal)
        return message, command
    # Directives with no text still belong to a prompt, if a file came with them.
    if inbound.attachments and COMMANDS[command.name].directive:
        return _as_prompt(interpreter, message), None
    nothing_to_stop = all(m.status == "history" or m.id == message.id for m in session.messages)
    for_someone_else = inbound.mentions_others and not _is_addressed(session, message)
    if for_someone_else or (command.bare and nothing_to_stop):
        command = None
    return message._replace(words=words_of(inbound, text, text)), command


def _as_prompt(interpreter: Interpreter, message: Message) -> Message:
    """The message with its directives moved from its words to its overrides."""
    text, _ = _typed_and_pasted(message, message.command_text)
    intent = interpreter.prompt(text)
    words = words_of(message.inbound, text, intent.text)
    return message._replace(words=words, overrides=intent.overrides)


def _typed_and_pasted(message: Message, text: str) -> tuple[str, str]:
    """Of a text as long as the platform allows, only the first line is taken to be typed."""
    return text.partition("\n")[::2] if message.inbound.may_continue else (text, "")


def _await_transcript(step: Step, message: Message) -> None:
    step.keep(message._replace(status="debouncing", due_at=step.now + TRANSCRIPT_WAIT))
    step.effects.append(Transcribe(message))


def _add_to_batch(step: Step, message: Message) -> None:
    window = batching.window(message, step.inbound_policy(message))
    batch = batching.open_batch(step.session, message)
    if not batch and message.inbound.choice is None:
        batch = _take_back(step, batching.gone_ahead(step.session, message))
    if batch and not batching.joins(batch, message, window):
        _release(step, batch)
        batch = ()
    if batch:
        message = message._replace(batch_id=batch[0].batch_id)
    if not window:
        _release(step, (*batch, message))
        return
    due_at = step.now + window
    if batch and not (batching.is_unfinished(message) or message.inbound.forwarded):
        due_at = min(due_at, batch[0].received_at + MOST_WINDOWS * window)
    step.keep(message._replace(status="debouncing", due_at=due_at))


def _take_back(step: Step, comment: Batch) -> Batch:
    """Have a comment debounce after all, ending the run that had begun on it."""
    if comment and comment[0].held:  # It is in the transcript, and stays where staff can answer it.
        return ()
    if comment and comment[0].status == "running":
        end_run(step, "interrupted", "superseded", "more followed, to be answered with it")
    batch = tuple(message._replace(status="debouncing", due_at=step.now) for message in comment)
    step.keep(*batch)
    return batch


def _awaits_parts(message: Message, command: Command) -> bool:
    """Such as `/new` as an album's caption, whose first turn is to have every picture."""
    return command.authorised and command.name in _PROMPTING and batching.is_unfinished(message)


def _held_command(step: Step, batch: Batch) -> CommandGiven | None:
    """The command that waited in a batch, with the words and files of all its parts."""
    if step.inbound_policy(batch[-1]).coalesce:
        merged = batch[-1]._replace(command_text=coalesced_text(batch))
        _, command = _interpreted(step.session, merged, step.policies)
        return command and CommandGiven(batch[-1]._replace(due_at=None), command)
    for message in filter(batching.is_unfinished, batch):
        _, command = _interpreted(step.session, message, step.policies)
        if command and _awaits_parts(message, command):
            args, rest = _typed_and_pasted(message, command.args)
            words = (rest if part is message else part.words for part in batch)
            files = tuple(file for part in batch for file in part.inbound.attachments)
            inbound = message.inbound.model_copy(update={"attachments": files})
            whole = message._replace(inbound=inbound, command_text="", due_at=None)
            return CommandGiven(
                whole, command._replace(args=args, pasted="\n".join(filter(None, words)))
            )
    return None


def _release(step: Step, batch: Batch) -> None:
    if given := _held_command(step, batch):
        step.close(batch, "command")
        run_command(step, given)
        return
    last = batch[-1]
    policy = step.inbound_policy(last)
    if policy.coalesce:
        batch = tuple(_as_prompt(interpreter_for(step, message), message) for message in batch)
    if _is_addressed(step.session, *batch):
        for chatter in batches_of(step.session.having("debouncing")):
            # What others said before it is its context, though their own windows are still open.
            earlier = chatter[0].route == last.route and chatter[0].id < last.id
            # Another's voice note may yet turn out to call the bot.
            unheard = chatter[0].access.may_say_name and not batching.has_same_source(
                chatter[0], last
            )
            if earlier and not (unheard or _is_addressed(step.session, *chatter)):
                _keep_as_history(step, chatter, policy.history_limit)
        _acknowledge(step, batch, policy)
        offer(step, batch)
    else:
        _keep_as_history(step, batch, policy.history_limit)


def _is_addressed(session: Session, *batch: Message) -> bool:
    return any(_passes_mention_gate(session, message) for message in batch)


def _passes_mention_gate(session: Session, message: Message) -> bool:
    access, activation = message.access, session.overrides.activation
    if message.inbound.chat_type == "direct" or access.mentioned:
        return True
    needs_mention = access.needs_mention if activation is None else activation == "mention"
    return not (needs_mention and access.mention_detectable)


def _acknowledge(step: Step, batch: Batch, policy: InboundPolicy) -> None:
    inbound = batch[-1].inbound
    if inbound.chat_type == "direct":
        wanted = policy.ack_scope in ("direct", "all")
    elif policy.ack_scope == "group-mentions":
        wanted = any(message.access.mentioned for message in batch)
    else:
        wanted = policy.ack_scope in ("group-all", "all")
    wanted = wanted and step.policies.may_send(inbound.channel, inbound.chat_type, step.session.key)
    if wanted and policy.ack_emoji and inbound.id:
        step.effects.append(React(inbound.route, inbound.id, policy.ack_emoji))


def _keep_as_history(step: Step, batch: Batch, limit: int) -> None:
    reason = "the bot was not mentioned"
    step.keep(*(m._replace(status="history", reason=reason, due_at=None) for m in batch))
    history = step.session.history_on(batch[0].route)
    pushed_out = history[: max(0, len(history) - limit)]
    reason += f", and historyLimit keeps only {limit} such messages"
    step.close((message.without_text() for message in pushed_out), "dropped", reason)
