"""The promise, as checks of the database against what the witness saw."""

import re
from collections import Counter, defaultdict

from openclaw_store.machine.runs import NEVER_STARTED
from openclaw_store.reading.invariants import violations
from openclaw_store.store.loading import load_counts, load_deliveries, load_sessions
from openclaw_store.values.delivery import id_in
from openclaw_store.values.inbound import LOCAL, Route
from tests.simulation.platforms import SECRET
from tests.simulation.witness import tags_in, words_in

OPEN = ("debouncing", "queued", "running", "history")


def at_any_moment(world):
    require, witness = world.witness.require, world.witness
    for violation in violations(world.reader):
        require(False, "the invariants that `doctor` checks", str(violation))
    rows = world.sql("SELECT id, status, reason, run_id FROM messages")
    now = {number: outcome for number, *outcome in rows}
    lost = [tag for tag, receipt in witness.receipts.items() if receipt.id not in now]
    require(not lost, "no acknowledged message is lost", lost)
    for number, outcome in now.items():
        if number in witness.retried_messages:
            continue
        was = world.outcomes.get(number)
        require(was in (None, outcome), "an outcome is final", number, was, outcome)
        if was is None and outcome[0] not in OPEN:
            world.outcomes[number] = outcome


async def cache_equals_disk(world, gateway):
    memory = gateway._engine._memory

    async def compare(connection):
        keys = world.sql("SELECT key FROM sessions")
        for loaded in (await load_sessions(connection, keys)).values():
            cached = memory.sessions.get(loaded.key)
            is_same = cached in (loaded, None)
            world.witness.require(is_same, "the cache equals the disk", cached, loaded)
        pending = world.sql("SELECT id FROM outbox WHERE status = 'pending'")
        stored = await load_deliveries(connection, pending)
        queues = memory.outbox.queues
        held = {r.id: r for q in queues.values() for lane in q.lanes.values() for r in lane.rows}
        for row in stored.values():
            is_known = queues[row.route[:2]].lane(row.route.conversation).more_on_disk
            is_same = held[row.id] == row if row.id in held else is_known
            world.witness.require(is_same, "the cache equals the disk", held.get(row.id), row)
        strays = [row for row in held.values() if row.id not in stored and not row.in_flight]
        is_same = not strays and memory.outbox.pending == len(stored)
        world.witness.require(is_same, "the cache equals the disk", strays, memory.outbox.pending)
        counts = await load_counts(connection)
        kept = {name: count for name, count in memory.counts.items() if name != "idle" and count}
        world.witness.require(kept == +counts, "the cache equals the disk", kept, counts)

    await gateway._engine.read(compare)


def at_the_end(world):
    for number in [*world.witness.retried_replies]:  # A retry takes the reply's other chunks along.
        same = "session_key, kind, created_at"
        query = f"SELECT id FROM outbox WHERE ({same}) = (SELECT {same} FROM outbox WHERE id = ?)"
        world.witness.retried_replies.update(world.sql(query, number))
    _each_message_has_one_outcome(world)
    _each_answer_is_stored_whole(world)
    _turns_keep_the_order_of_arrival(world)
    _tool_results_are_true(world)
    _the_outbox_is_what_the_platforms_got(world)
    for platform in world.platforms.values():
        _replies_are_in_order_and_on_their_route(world, platform)
        _no_draft_is_left(world, platform)
    errors = world.sql(
        "SELECT reason FROM messages UNION SELECT error FROM runs UNION SELECT error FROM outbox"
        " UNION SELECT text FROM outbox UNION SELECT content || ifnull(prompt, '') FROM transcript"
    )
    leaks = [error for error in errors if error and SECRET in error]
    world.witness.require(not leaks, "no secret is stored", leaks)
    lost_runs = world.sql("SELECT id FROM runs WHERE error LIKE '%unexpectedly%'")
    world.witness.require(not lost_runs, "no run's task is lost", lost_runs)


def _each_message_has_one_outcome(world):
    witness = world.witness
    stored = defaultdict(list)
    for tag, *row in world.sql(
        "SELECT platform_id, id, status, run_id, kind, reason FROM messages"
    ):
        stored[tag].append(row)
    offered = [message for platform in world.platforms.values() for message in platform.updates]
    untagged = {message.id for message in offered if message.id not in tags_in(message.text)}
    untagged -= world.staff.labels.keys()
    edited = {message.id for message in offered if message.edited}
    for tag in sorted({message.id for message in offered} | witness.receipts.keys()):
        if tag in edited and len(stored[tag]) > 1 and stored[tag][0][1] in ("dropped", "rejected"):
            del stored[tag][0]  # An edit that overtook its message has a row of its own.
        witness.require(len(stored[tag]) == 1, "a message is stored once", tag, stored[tag])
        for number, status, run_id, kind, reason in stored[tag]:
            witness.require(status not in OPEN[:3], "a message has an outcome", tag, status)
            if status == "answered" and reason:  # By staff, which `Staff` checks.
                continue
            if status in ("answered", "silent") and kind != "delivery":
                # A command that is only text, as during a takeover, may have no tag.
                is_seen = tag in witness.seen[run_id] or tag in untagged
                witness.require(is_seen, "the model saw it", tag, run_id)
            if status == "answered":
                query = "SELECT id FROM outbox WHERE run_id = ? OR message_id = ?"
                witness.require(world.sql(query, run_id, number), "an answer is stored", tag)

    prompts = world.sql(
        "SELECT content FROM transcript WHERE role = 'user' AND content NOT LIKE '[Queue overflow%'"
        " AND NOT hidden"
    )
    for tag, times in Counter(tags_in(" ".join(prompts))).items():
        for number, *_ in stored[tag]:
            allowed = 1 + world.backlogs + witness.retried_messages[number]
            is_once = times <= allowed or (
                times == allowed + 1 and _lost_its_forward(world, number)
            )
            witness.require(is_once, "a message is put to the model once", tag, times)


def _lost_its_forward(world, number):
    """A comment is told again if its run was ended for a forward that then left the queue, or if it
    was summarised while it waited for that forward.
    """
    taken_back = world.sql(
        "SELECT content FROM transcript JOIN runs r ON r.id = run_id"
        " WHERE role = 'user' AND r.error LIKE '%to be answered with it'"
    )
    turn = world.sql(
        "SELECT platform_id FROM messages WHERE status <> 'context'"
        " AND run_id = (SELECT run_id FROM messages WHERE id = ?)",
        number,
    )
    summarised = world.sql(
        "SELECT 1 FROM messages m JOIN transcript told ON instr(told.content, m.platform_id)"
        " JOIN runs r ON r.id = told.run_id AND r.error LIKE '%to be answered with it'"
        " JOIN transcript s ON s.session_key = m.session_key AND s.role = 'summary'"
        " WHERE m.id = ? AND s.id > told.id AND s.run_id < m.run_id",
        number,
    )
    return bool(summarised) or (bool(turn) and {*turn} <= {*tags_in(" ".join(taken_back))})


def _each_answer_is_stored_whole(world):
    witness, stored = world.witness, defaultdict(list)
    for run_id, text in world.sql("SELECT run_id, text FROM outbox WHERE kind = 'answer'"):
        stored[run_id] += words_in(text)
    for run_id, words in stored.items():
        witness.require(len(set(words)) == len(words), "nothing is said twice", run_id, words)
        strays = [word for word in words if witness.questions[word].run_id != run_id]
        witness.require(not strays, "a run stores only its own answer", run_id, strays)
    for run_id in world.sql("SELECT id FROM runs WHERE status = 'completed'"):
        answer = witness.answers.get(run_id, [])
        is_whole = not answer or stored[run_id][-len(answer) :] == answer
        witness.require(is_whole, "an answer is stored whole", run_id, answer, stored[run_id])


def _turns_keep_the_order_of_arrival(world):
    """Only a steer, a command or the operator's retry may overtake or fall behind."""
    latest = {}
    for number, run_id, *speaker in world.sql(
        "SELECT id, run_id, channel, conversation, thread, sender_id FROM messages"
        " WHERE kind = 'chat' AND status = 'answered' AND mode IS NOT 'steer'"
        " AND run_id NOT NULL AND text NOT LIKE '/%' ORDER BY id"
    ):
        if number not in world.witness.retried_messages:
            before, latest[*speaker,] = latest.get((*speaker,), 0), run_id
            world.witness.require(before <= run_id, "turns keep their order", number)


def _tool_results_are_true(world):
    witness = world.witness
    results = world.sql(
        "SELECT call_id, tool_name, content, is_error FROM transcript WHERE role = 'tool'"
    )
    planned = world.sql(
        "SELECT json_extract(call.value, '$.id') FROM transcript, json_each(tool_calls) AS call"
    )
    answered = sorted(call_id for call_id, *_ in results)
    witness.require(answered == sorted(planned), "each call has one result", planned, answered)
    for call_id, name, content, is_error in results:
        if name in ("pay", "look") and not is_error:
            witness.require(call_id in witness.finished_calls, "a success is real", call_id)
        if added := re.match(r"Scheduled. #(\d+) .*: (m\d+)", content):
            world.timetable.confirmed(added[2], int(added[1]))
        if content == NEVER_STARTED:
            witness.require(call_id not in witness.started_calls, "it never started", call_id)


def _the_outbox_is_what_the_platforms_got(world):
    require, shown = world.witness.require, defaultdict(list)
    for platform in world.platforms.values():
        stuck = _not_removable(world, platform)
        for bubble in platform.bubbles:
            if not (bubble.is_draft or bubble.deleted or bubble.id in stuck):
                shown[id_in(bubble.key)].append((bubble.route, bubble.text))
    for number, status, error, marked, text, *route in world.sql(
        "SELECT id, status, error, maybe_duplicate, text, channel, account, conversation, thread"
        " FROM outbox WHERE kind <> 'cleanup' AND channel <> ?",
        LOCAL,
    ):
        route, copies = Route(*route), shown[number]
        require({*copies} <= {(route, text)}, "a reply is sent as stored", number, copies)
        if status == "sent":
            require(copies, "a reply that is marked as sent is in the chat", number, text)
        else:
            require(error and text, "an unsent reply keeps its text and the reason", number)
        if len(copies) > 1:
            require(marked, "a duplicate is marked", number, copies)
            may_repeat = route.channel == "blind" or number in world.witness.retried_replies
            require(may_repeat, "a platform that can tell gets one copy", number)


def _replies_are_in_order_and_on_their_route(world, platform):
    witness, last_reply, last_word = world.witness, {}, {}
    for message in platform.arrivals:
        route, number = message.route, id_in(message.key)
        for word in words_in(message.text):
            is_there = route in _places_for(world, witness.questions[word])
            witness.require(is_there, "a reply goes where it was asked", word, route)
        if number in witness.retried_replies:
            continue
        before, last_reply[route.conversation] = last_reply.get(route.conversation, 0), number
        witness.require(before <= number, "replies go out in order", before, number)
        for word in words_in(message.text) if before != number else ():
            talk = route, witness.questions[word].session_key
            earlier, last_word[talk] = last_word.get(talk, 0), int(word[1:])
            witness.require(earlier < last_word[talk], "replies go out in order", word)


def _places_for(world, question):
    """A heartbeat or a sub-agent's report is asked in no chat. It goes to one of its session's."""
    routes = world.witness.routes
    if asked_on := routes.get(question.tag):
        return [asked_on]
    query = "SELECT platform_id FROM messages WHERE session_key = ? AND kind = 'chat'"
    chats = [routes[tag] for tag in world.sql(query, question.session_key)]
    if question.session_key == "agent:main:main":
        chats += [Route(name, "default", "ada") for name in ("keyed", "blind")]
    return chats


def _no_draft_is_left(world, platform):
    not_removable = _not_removable(world, platform)
    for bubble in platform.bubbles:
        is_excused = bubble.deleted or bubble.untraceable or bubble.id in not_removable
        world.witness.require(is_excused or not bubble.is_draft, "no draft is left", bubble)


def _not_removable(world, platform):
    """Drafts whose deletion was refused or cancelled, but for those that became replies."""
    return world.sql(
        "SELECT platform_id FROM outbox WHERE channel = ?1 AND action = 'delete'"
        " AND status <> 'sent' EXCEPT SELECT platform_id FROM outbox WHERE channel = ?1"
        " AND action <> 'delete' AND status = 'sent'",
        platform.name,
    )
