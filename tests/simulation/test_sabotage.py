"""Break the gateway on purpose, to show that the simulation notices."""

import asyncio
import re
from types import SimpleNamespace

import pytest

from openclaw_store.agent.calling import ToolRunner
from openclaw_store.engine import lanes, receiving, send_queue
from openclaw_store.engine.writer import Writer
from openclaw_store.machine import rules
from openclaw_store.machine.step import Step
from openclaw_store.store import rows
from tests.simulation.traffic import random_story
from tests.simulation.world import BrokenPromise

SEEDS = 200


def acknowledge_before_the_commit(patch):
    submit = Writer.submit

    def hasty(writer, request, **options):
        if not isinstance(request, receiving.Receive):
            return submit(writer, request, **options)
        answer = asyncio.get_running_loop().create_future()

        def apply(tx):
            receipts = request.apply(tx)
            if not answer.done():
                answer.set_result(receipts)

        submit(writer, SimpleNamespace(needs=request.needs, apply=apply), **options)
        return answer

    patch(Writer, "submit", hasty)


def run_a_tool_again_after_a_crash(patch):
    run = ToolRunner.run
    patch(ToolRunner, "run", lambda *arguments, in_doubt: run(*arguments, in_doubt=False))


def skip_the_run_id_check(patch):
    patch(rules, "is_live", lambda session, run_id: True)


def forget_which_messages_were_seen(patch):
    patch(receiving, "_first_copy", lambda tx, key: None)


def resend_blindly_after_a_crash(patch):
    patch(lanes, "recovered", lambda row, now: row._replace(in_flight=False))


def skip_the_recovery_of_sessions(patch):
    rule = rules.RULES[rules.events.Restarted]._replace(handler=lambda step, event: None)
    patch(rules, "RULES", {**rules.RULES, rules.events.Restarted: rule})


def send_the_newest_reply_first(patch):
    patch(send_queue, "insort", lambda rows, row, lo, key: rows.insert(lo, row))


def answer_in_the_sessions_latest_chat(patch):
    post = Step.post

    def astray(step, reply, to, **options):
        latest = (to, *step.session.messages)[-1]
        post(step, reply, to._replace(inbound=latest.inbound), **options)

    patch(Step, "post", astray)


def lose_a_field_on_loading(patch):
    decode = rows.SESSIONS.decode
    patch(rows.SESSIONS, "decode", lambda row: decode(row)._replace(last_user_at=None))


CAUGHT_BY = {
    acknowledge_before_the_commit: "an acknowledged message is on disk",
    run_a_tool_again_after_a_crash: "a tool call with an effect is not repeated",
    skip_the_run_id_check: "IllegalTransition|an ended run|only its own answer",
    forget_which_messages_were_seen: "a redelivery is a duplicate",
    resend_blindly_after_a_crash: "a duplicate is marked",
    skip_the_recovery_of_sessions: "all work is finished",
    send_the_newest_reply_first: "replies go out in order",
    answer_in_the_sessions_latest_chat: "A reply goes to the chat that its message came from",
    lose_a_field_on_loading: "the cache equals the disk",
}


@pytest.mark.parametrize("sabotage", CAUGHT_BY, ids=lambda sabotage: sabotage.__name__)
def test_the_simulation_catches_a_gateway_that_would(play, monkeypatch, sabotage):
    sabotage(monkeypatch.setattr)

    def is_caught(seed):
        try:
            play(random_story, seed)
        except BrokenPromise as broken:
            return re.search(CAUGHT_BY[sabotage], str(broken))

    assert any(map(is_caught, range(SEEDS)))
