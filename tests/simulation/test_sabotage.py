"""Break the gateway on purpose, to show that the simulation notices."""

import asyncio
import re
from types import SimpleNamespace

import pytest

from openclaw_store.agent import calling
from openclaw_store.agent.calling import ToolRunner
from openclaw_store.engine import lanes, operating, receiving, schedules, send_queue, writer
from openclaw_store.engine.writer import Writer
from openclaw_store.machine import approvals, budgets, events, rules, staff
from openclaw_store.machine import schedules as reminders
from openclaw_store.machine.step import Step
from openclaw_store.store import rows
from tests.simulation.traffic import random_story
from tests.simulation.world import BrokenPromise

SEEDS = 300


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
    rule = rules.RULES[events.Restarted]._replace(handler=lambda step, event: None)
    patch(rules, "RULES", {**rules.RULES, events.Restarted: rule})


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


def drop_a_step_that_the_host_failed(patch):
    patch(writer, "MAX_TRIES", 0)


def fire_again_for_times_that_a_late_firing_stood_for(patch):
    next_due = schedules.next_due

    def catch_up(schedule, after, zone):
        return next_due(schedule, max(schedule.next_at, after - 10_000), zone)

    patch(schedules, "next_due", catch_up)


def pass_over_a_due_time(patch):
    next_due = schedules.next_due
    patch(schedules, "next_due", lambda row, after, zone: next_due(row, after + 3000, zone))


def add_two_schedules_for_one_call(patch):
    add = reminders.add
    patch(reminders, "add", lambda *arguments: add(*arguments) and add(*arguments))


def make_a_call_without_asking(patch):
    patch(calling, "needs_approval", lambda *arguments, is_owner: False)


def take_anyones_press_for_an_approval(patch):
    command = receiving.Command
    patch(receiving, "Command", lambda *words, authorised: command(*words, authorised=True))


def make_an_approved_call_twice(patch):
    offer = approvals.offer

    def twice(step, batch, mode):
        number = step.ids.next("messages")
        offer(step, batch, mode)
        offer(step, (batch[0]._replace(id=number, batch_id=number, author="gateway"),), mode)

    patch(approvals, "offer", twice)


def talk_over_staff(patch):
    patch(operating.TakeOver, "apply", lambda request, tx: None)


def forget_the_message_whose_run_a_takeover_ended(patch):
    patch(staff, "hold", lambda *arguments, **options: None)


def go_on_working_for_a_blocked_sender(patch):
    patch(operating, "_remove_sender", lambda *arguments: None)


def spend_past_a_senders_budget(patch):
    patch(budgets, "refusal", lambda step, message: None)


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
    drop_a_step_that_the_host_failed: "A step failed and was not stored",
    fire_again_for_times_that_a_late_firing_stood_for: "no due time fires twice",
    pass_over_a_due_time: "no due time is passed over without a record",
    add_two_schedules_for_one_call: "one request adds one schedule",
    make_a_call_without_asking: "no call is made without its approval",
    take_anyones_press_for_an_approval: "no call is made without its approval",
    make_an_approved_call_twice: "a tool call with an effect is not repeated",
    talk_over_staff: "no model is called during a takeover",
    forget_the_message_whose_run_a_takeover_ended: "nothing is left hanging after a release",
    go_on_working_for_a_blocked_sender: "a removed sender's work ends",
    spend_past_a_senders_budget: "a sender's spending stops at the limit",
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
