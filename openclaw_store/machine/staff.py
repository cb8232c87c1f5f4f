"""What staff do in a chat: send exact text, take over from the agent, and hand back."""

from collections.abc import Mapping

from openclaw_store.inbound.framing import label
from openclaw_store.machine import events
from openclaw_store.machine.runs import end_run, hide_entries, hold
from openclaw_store.machine.step import Step
from openclaw_store.outbound.notices import notice
from openclaw_store.text import cut
from openclaw_store.values.inbound import Choice, InboundMessage, Sender
from openclaw_store.values.reply import Post, Reply
from openclaw_store.values.session import Message, origin_of
from openclaw_store.values.transcript import Entry

_MAX_REASON_CHARS = 500


def deliver(step: Step, event: events.TextDelivered) -> None:
    """The agent remembers the text as said in its place, so that an answer to it makes sense."""
    message, session = event.message, step.session
    by_staff = message.schedule_id is None
    remembered = message.words
    if event.choices:
        remembered += f"\n[Choices: {' | '.join(choice.label for choice in event.choices)}]"
    if by_staff and session.taken_over_by:
        remembered = f"[Written by staff]\n{remembered}"
    prompt = None if remembered == message.words else remembered
    step.append(Entry("assistant", message.words, prompt, author=message.author), None)
    step.post(Reply("answer", message.words, verbatim=True, choices=event.choices), message)
    step.close([message], "answered")
    if by_staff:
        held = (m for m in session.having("queued") if m.held and m.route == message.route)
        answered = (waiting._replace(answered_in=message.id) for waiting in held)
        step.close(answered, "answered", f"answered by staff, in message {message.id}")
        if not any(waiting.held for waiting in step.session.messages):
            step.session = step.session._replace(staff_wanted_since=None, handoff_reason=None)


def take_over(step: Step, event: events.TakenOver) -> None:
    """End the live run. Whatever it, or the queue, had yet to answer now waits for staff."""
    session = step.session
    step.session = session._replace(taken_over_by=event.by, taken_over_until=event.until)
    if run := session.run:
        end_run(step, "stopped", "cancelled", f"{event.by} took over")
        for message in session.having("running"):
            if message.kind == "chat":
                hold(step, (message,), in_transcript=True)
            elif message.owed and not (run.attempts and step.has_acted(run)):
                hide_entries(step, run)
                step.keep(message._replace(run_id=None).queued("followup", step.now))
    for message in session.having("queued"):
        if message.kind == "chat" and not message.held:
            hold(step, (message,), in_transcript=message.run_id is not None)


def take_files(step: Step, event: events.FilesFetched) -> None:
    """So that staff see them. A run, a reset or an erasure may have got to the entry first."""
    if event.before in step.session.context:
        step.revise(event.entry)


def release(step: Step, event: events.Released) -> None:
    """The queue moves again, beginning with what staff left unanswered."""
    step.session = step.session._replace(
        taken_over_by=None, taken_over_until=None, staff_wanted_since=None, handoff_reason=None
    )


def end_needless_wait(step: Step) -> None:
    """Nobody waits for staff once the held messages are gone, as after a stop or a block."""
    session = step.session
    if session.handoff_reason is None and not any(message.held for message in session.messages):
        step.session = session._replace(staff_wanted_since=None)


def hand_off(step: Step, asker: Message, request: events.HandOff) -> str:
    """The `handoff` tool. Staff are told once, until one of them answers."""
    if step.session.staff_wanted_since is None:
        reason, policy = cut(request.reason, _MAX_REASON_CHARS), step.run_policy.handoff
        step.session = step.session._replace(staff_wanted_since=step.now, handoff_reason=reason)
        route = policy.notify if policy else None
        chat = InboundMessage(**route._asdict(), chat_type="group") if route else None
        who, key = describe_sender(asker), step.session.key
        tell_staff(step, asker, "handoff_request", chat=chat, who=who, reason=reason, session=key)
    return "Staff have been told, and will answer in this chat. Tell the person so."


def tell_staff(
    step: Step,
    about: Message | None,
    name: str,
    /,
    *,
    chat: InboundMessage | None = None,
    buttons: Mapping[str, str] | None = None,
    **values: object,
) -> None:
    """Send the notice `name` to a `chat`, or else to each owner. `buttons` maps notices to ids."""
    session = step.session
    for to in [chat] if chat else step.records.owner_chats():
        policy = step.policies.reply(to.channel, to.account, to.chat_type, session.agent_id)
        labelled = ((notice(policy, button), id) for button, id in (buttons or {}).items())
        choices = tuple(Choice(text, id) for text, id in labelled if text)
        if text := notice(policy, name, to_owner=chat is None, **values):
            reply = Reply("staff", text, verbatim=True, choices=choices)
            address = (to.route, to.chat_type, session.agent_id, session.key)
            step.effects.append(Post(reply, *address, message_id=about.id if about else None))


def person_behind(message: Message) -> InboundMessage:
    """Who asked, and where. A summary of someone's flood has no sender, but speaks for them."""
    origin = origin_of(message.inbound)
    if message.billed_to:
        return origin.model_copy(update={"sender": Sender(id=message.billed_to)})
    return origin


def describe_sender(message: Message) -> str:
    sender = person_behind(message).sender
    return f"{label(sender)} on {message.inbound.channel}" if sender else message.actor
