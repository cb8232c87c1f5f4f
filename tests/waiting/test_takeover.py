import pytest

from openclaw_store import InvalidRequest, NotFound, Quote
from openclaw_store.clock import HOUR, MINUTE, SECOND
from tests.waiting.calls import ADA, call, seen_by_model

KEY = "agent:main:memory:direct:ada"


@pytest.fixture
async def taken(shop):
    harness = await shop()
    await harness.person("ada").says("hello")
    await harness.gateway.controls.acting_as("kim").take_over(KEY)
    return harness


async def release(harness):
    await harness.gateway.controls.release(KEY)
    await harness.clock.advance(MINUTE)


async def test_what_the_person_writes_is_stored_and_no_model_is_called(taken):
    ada = taken.person("ada")
    for text in ("anyone?", "/new", "/stop"):
        await ada.says(text)
        await taken.crash_and_restart()
    await taken.gateway.deliver("Kim here.", ADA, actor="kim")
    await taken.clock.advance(HOUR)

    assert ada.replies == ["re: hello", "Kim here."]
    assert taken.sql("SELECT content, author FROM v_transcript")[2:] == [
        ("anyone?", None),
        ("/new", None),
        ("/stop", None),
        ("Kim here.", "kim"),
    ]
    assert taken.sql("SELECT state, taken_over_by FROM v_sessions") == [("idle", "kim")]


async def test_after_release_the_model_knows_both_sides_and_does_not_answer_again(taken):
    ada = taken.person("ada")
    await ada.says("where is my order?")
    await taken.gateway.deliver("It ships today.", ADA, actor="kim")
    await release(taken)
    assert len(taken.model.requests) == 1
    await ada.says("thanks")
    assert "where is my order?" in seen_by_model(taken)
    assert "It ships today." in seen_by_model(taken)


async def test_a_last_message_that_nobody_answered_is_answered_at_release(taken):
    ada = taken.person("ada")
    await ada.says("one more thing")
    await ada.says("is it insured?")
    taken.model.will("Yes, it is.")
    await release(taken)
    assert ada.replies == ["re: hello", "Yes, it is."]
    assert (
        taken.model.requests[-1].entries[-1].model_text.endswith("one more thing\nis it insured?")
    )
    assert taken.sql("SELECT DISTINCT status, reason FROM v_messages") == [("answered", None)]


async def test_it_ends_a_live_run_whose_message_then_waits_for_staff(shop):
    harness = await shop({"messages": {"queue": {"mode": "followup"}}})
    ada, finish = harness.person("ada"), harness.model.hold()
    await ada.says("first")
    await ada.says("second")
    await harness.gateway.controls.take_over(KEY, minutes=5)
    finish.set()
    await harness.crash_and_restart(downtime_ms=4 * MINUTE)
    assert ada.replies == []
    assert harness.sql("SELECT content FROM v_transcript") == ["first", "second"]
    harness.model.will("Both answered.")
    await harness.clock.advance(MINUTE)
    assert ada.replies == ["Both answered."]


async def test_a_scheduled_prompt_waits_for_the_release(taken):
    await taken.gateway.schedule("Tea!", ADA, every_ms=MINUTE)
    await taken.clock.advance(10 * MINUTE)
    assert len(taken.model.requests) == 1
    await taken.gateway.controls.release(KEY)
    await taken.clock.advance(SECOND)
    assert taken.person("ada").replies == ["re: hello", "re: Tea!"]


async def test_scheduled_text_is_no_answer_from_staff(taken):
    await taken.person("ada").says("is it insured?")
    await taken.gateway.schedule("Sale today!", ADA, kind="text", after_ms=SECOND)
    await taken.clock.advance(20 * MINUTE)
    assert "waited long for staff" in taken.gateway.health().problems[0]
    await release(taken)
    assert "is it insured?" in taken.model.requests[-1].entries[-1].model_text


async def test_a_flood_during_a_takeover_is_all_in_the_transcript(taken):
    for number in range(150):
        await taken.gateway.receive(taken.person("ada").message(str(number)))
    assert taken.sql("SELECT count(*) FROM v_transcript WHERE role = 'user'") == [151]
    assert taken.sql("SELECT queued FROM v_sessions") == [100]


async def test_a_wrong_request_is_refused_by_name(taken):
    with pytest.raises(NotFound, match="nobody"):
        await taken.gateway.controls.take_over("agent:main:nobody")
    for minutes in (0, float("nan"), float("inf")):
        with pytest.raises(InvalidRequest, match="minutes"):
            await taken.gateway.controls.take_over(KEY, minutes=minutes)


async def test_a_handoff_tells_staff_once_and_a_long_wait_shows_in_health(shop):
    notify = {"channel": "memory", "conversation": "staff"}
    harness = await shop({"tools": {"handoff": {"enabled": True, "notify": notify}}})
    for _ in range(2):
        harness.model.will(call("handoff", reason="wants a manager"))
        await harness.person("ada").says("a human, please")
    [told] = harness.channel.shown("staff")
    assert told.text == f"Ada (ada) on memory needs a person: wants a manager\nSession: {KEY}"
    await harness.crash_and_restart(downtime_ms=20 * MINUTE)
    assert KEY in harness.gateway.health().problems[0]
    await harness.gateway.deliver("Kim here.", ADA, actor="kim")
    assert harness.gateway.health().problems == ()


async def test_a_press_is_a_message_whose_label_is_never_a_command(shop):
    harness = await shop()
    ada = harness.person("ada")
    await harness.gateway.deliver("Start again?", ADA, choices=["/reset", "No"])
    await harness.clock.advance()
    await harness.crash_and_restart()
    press = ada.bubbles[0].press("/reset", by="ada", id="press-1")
    receipts = [await harness.gateway.receive(press) for _ in range(2)]
    await harness.clock.advance()
    assert [receipt.duplicate for receipt in receipts] == [False, True]
    assert ada.replies == ["Start again?", "re: /reset"]
    assert "[Choices: /reset | No]" in seen_by_model(harness)


async def test_the_message_tool_offers_choices(shop):
    harness = await shop()
    harness.model.will(call("message", action="send", text="Which?", choices=["Red", "Blue"]))
    await harness.person("ada").says("a bell, please")
    assert harness.person("ada").bubbles[0].buttons == ["Red", "Blue"]


@pytest.mark.parametrize(
    "choices", ["Yes", ["Yes", " Yes"], [""], ["x" * 201], [*map(str, range(26))]]
)
async def test_bad_choices_are_refused(shop, choices):
    harness = await shop()
    with pytest.raises(InvalidRequest, match="choices"):
        await harness.gateway.deliver("Which?", ADA, choices=choices)


async def test_a_command_that_the_person_may_not_use_is_text_for_staff_too(taken):
    await taken.person("ada").says("/approve my refund, please")
    assert taken.sql("SELECT content FROM v_transcript")[-1] == "/approve my refund, please"


async def test_a_forward_does_not_put_its_comment_in_the_transcript_twice(taken):
    await taken.person("ada").says("is this true?")
    await taken.person("ada").says("", forwarded=Quote(text="All is free."))
    await taken.clock.advance(MINUTE)
    said = "\n".join(taken.sql("SELECT content FROM v_transcript"))
    assert said.count("is this true?") == 1


async def test_a_long_message_does_not_crowd_out_the_last_one_at_release(taken):
    for text in ("and so on " * 1000, "is it insured?"):
        await taken.person("ada").says(text)
    await release(taken)
    assert taken.model.requests[-1].entries[-1].model_text.endswith("is it insured?")


@pytest.mark.parametrize(
    "end",
    [
        lambda controls: controls.block("memory", "ada"),
        lambda controls: controls.stop(KEY),
        lambda controls: controls.cancel_message(2),
    ],
    ids=["block", "stop", "cancel"],
)
async def test_nobody_waits_for_staff_once_their_message_is_cancelled(taken, end):
    await taken.person("ada").says("buy my pills")
    await end(taken.gateway.controls)
    await taken.clock.advance(HOUR)
    assert taken.gateway.health().problems == ()


async def test_a_scheduled_prompt_whose_run_it_ended_is_seen_once(shop):
    harness = await shop()
    harness.model.hold()
    await harness.gateway.schedule("Tea!", ADA, after_ms=SECOND)
    await harness.clock.advance(SECOND)
    await harness.gateway.controls.take_over(KEY)
    await release(harness)
    assert len(harness.model.requests) == 2
    assert seen_by_model(harness).count("Tea!") == 1


async def test_a_comment_that_was_taken_back_from_its_run_is_in_the_transcript_once(shop):
    harness = await shop()
    harness.model.hold()
    await harness.person("ada").says("is this true?")
    await harness.person("ada").says("", forwarded=Quote(text="All is free."))
    harness.model.hold()
    await harness.gateway.prompt("This keeps the session busy.", ADA)
    await harness.clock.advance(10 * SECOND)
    await harness.gateway.controls.take_over(KEY)
    assert harness.sql("SELECT count(*) FROM v_transcript WHERE content = 'is this true?'") == [1]


async def test_whoever_waits_for_a_messages_outcome_gets_what_staff_answered(taken):
    receipt = await taken.person("ada").says("is it insured?")
    await taken.gateway.deliver("It is.", ADA, actor="kim")
    await taken.crash_and_restart()
    assert (await taken.gateway.outcome(receipt.id)).reply == "It is."


async def test_an_agent_has_its_own_patience_for_staff(shop):
    impatient = {"id": "main", "tools": {"handoff": {"overdueMinutes": 1}}}
    harness = await shop({"agents": {"list": [impatient]}})
    await harness.person("ada").says("hello")
    await harness.gateway.controls.take_over(KEY)
    await harness.person("ada").says("anyone there?")
    await harness.clock.advance(2 * MINUTE)
    assert "waited long for staff" in harness.gateway.health().problems[0]
