from openclaw_store import Attachment
from openclaw_store.testing import MemoryChannel
from tests.media.samples import picture

DEBOUNCE = {"messages": {"inbound": {"debounceMs": 1000}}}


async def test_there_is_no_wait_unless_one_is_configured(start):
    ada = (await start()).person("ada")
    await ada.says("hello")

    assert ada.replies == ["re: hello"]


async def test_a_burst_split_by_a_crash_gets_one_reply_threaded_to_its_last_message(start):
    harness = await start(DEBOUNCE)
    ada = harness.person("ada")
    await ada.says("book a table")
    await harness.clock.advance(400)
    await harness.crash_and_restart()
    await ada.says("for four", id="last")
    await harness.clock.advance(999)
    assert harness.sql("SELECT state FROM v_sessions") == ["debouncing"]
    assert harness.model.prompts == []

    await harness.clock.advance(1)
    assert harness.model.prompts == [["book a table\nfor four"]]
    assert [bubble.message.reply_to for bubble in ada.bubbles] == ["last"]
    assert harness.sql("SELECT DISTINCT reply FROM v_exchanges") == ["re: book a table\nfor four"]


async def test_a_batch_that_came_due_during_the_downtime_goes_on_by_itself(start):
    harness = await start(DEBOUNCE)
    ada = harness.person("ada")
    await ada.says("hello")
    await harness.crash_and_restart(downtime_ms=60_000)

    assert ada.replies == ["re: hello"]


async def test_a_steady_talker_is_answered_after_five_windows(start):
    harness = await start(DEBOUNCE)
    ada, began = harness.person("ada"), harness.clock.now()
    for number in range(6):
        await ada.says(str(number))
        await harness.clock.advance(900)

    assert [(b.text, b.at - began) for b in ada.bubbles] == [("re: 0\n1\n2\n3\n4\n5", 5000)]


async def test_two_senders_and_two_threads_never_merge(start):
    harness = await start(DEBOUNCE | {"session": {"dmScope": "main"}})
    ada, bob = harness.person("ada", group="club"), harness.person("bob", group="club")
    await ada.says("one", mentioned=True)
    await bob.says("two", mentioned=True)
    await ada.says("three", mentioned=True)
    await ada.says("four", mentioned=True, thread="t")
    await harness.clock.advance(2000)

    assert sorted(harness.model.prompts) == [["four"], ["one\nthree"], ["two"]]


async def test_a_question_comes_with_the_earlier_chatter_of_someone_still_typing(start):
    harness = await start(DEBOUNCE)
    ada, bob = harness.person("ada", group="club"), harness.person("bob", group="club")
    await ada.says("the moon is cheese")
    await bob.says("is that so?", mentioned=True)
    await harness.clock.advance(500)
    await ada.says("really")
    await harness.clock.advance(2000)

    [request] = harness.model.requests
    assert "Ada (ada): the moon is cheese" in request.entries[-1].model_text


async def test_a_channel_has_its_own_window_and_zero_turns_it_off(start):
    channels = [MemoryChannel(name) for name in ("telegram", "slack", "whatsapp", "matrix")]
    by_channel = {"discord": 1500, "slack": 1500, "whatsapp": 5000, "matrix": 0}
    inbound = {"debounceMs": 2000, "byChannel": by_channel}
    harness = await start({"messages": {"inbound": inbound}}, channels=channels)
    began = harness.clock.now()
    for channel in channels:
        await harness.person("1", on=channel).says("hello")
    await harness.clock.advance(5000)

    assert [channel.bubbles[0].at - began for channel in channels] == [2000, 1500, 5000, 0]


async def test_a_photo_sends_the_waiting_text_on_ahead_of_itself(start):
    harness = await start(DEBOUNCE)
    harness.channel.files["p"] = picture()
    ada = harness.person("ada")
    await ada.says("first")
    await ada.says("second")
    await ada.says("look", attachments=[Attachment(ref="p", mime="image/png")])
    assert harness.model.prompts == [["first\nsecond"]]

    await harness.clock.advance(500)
    assert harness.model.prompts == [["first\nsecond"], ["look"]]


async def test_a_command_is_answered_at_once_and_leaves_the_batch_waiting(start):
    harness = await start(DEBOUNCE)
    ada = harness.person("ada")
    await ada.says("hello")
    await ada.says("/status")
    assert len(ada.replies) == 1

    await harness.clock.advance(1000)
    assert harness.model.prompts == [["hello"]]


async def test_a_stop_cancels_an_open_batch(start):
    harness = await start(DEBOUNCE)
    ada = harness.person("ada")
    await ada.says("hello")
    await ada.says("stop")
    await harness.clock.advance(5000)

    assert harness.model.prompts == []
    assert harness.sql("SELECT status FROM v_messages") == ["cancelled", "command"]


async def test_an_edit_replaces_the_text_of_a_message_that_still_waits(start):
    harness = await start(DEBOUNCE)
    ada = harness.person("ada")
    harness.model.hold()
    await ada.says("for for", id="debouncing")
    await ada.says("for four", id="debouncing", edited=True)
    await harness.clock.advance(1000)
    await ada.says("at ate", id="queued")
    await harness.clock.advance(1000)
    await ada.says("at eight", id="queued", edited=True)
    await harness.crash_and_restart()
    await harness.clock.advance(1000)

    assert ada.replies == ["re: for four", "re: at eight"]
    assert harness.sql("SELECT text FROM v_messages") == ["for four", "at eight"]


async def test_an_edit_of_a_waiting_steer_or_compact_keeps_the_command_from_the_model(start):
    harness = await start()
    ada, release = harness.person("ada"), harness.model.hold()
    await ada.says("paint it")
    for name in ("steer", "compact"):
        await ada.says(f"/{name} in blu", id=name)
        await ada.says(f"/{name} in blue", id=name, edited=True)
    release.set()
    await harness.clock.advance(1000)

    _, [steer], [summary] = harness.model.prompts
    assert steer == "in blue"
    assert summary.endswith("in blue") and "/compact" not in summary


async def test_an_edit_of_an_answered_or_unknown_message_starts_nothing(start):
    harness = await start()
    ada = harness.person("ada")
    await ada.says("hello", id="7")
    await ada.says("/new", id="7", edited=True)
    for _ in range(2):
        await ada.says("from long ago", id="1", edited=True)

    assert ada.replies == ["re: hello"]
    assert harness.sql("SELECT text, status FROM v_messages") == [
        ("hello", "answered"),
        (None, "dropped"),
    ]


async def test_a_message_that_its_edit_overtook_is_still_answered(start):
    harness = await start()
    ada = harness.person("ada")
    await ada.says("hello there", id="7", edited=True)
    await ada.says("hello", id="7")

    assert ada.replies == ["re: hello"]


async def test_a_clock_set_back_does_not_prolong_the_wait(start):
    harness = await start(DEBOUNCE)
    ada = harness.person("ada")
    await ada.says("while running")
    harness.clock.jump(-3_600_000)
    await harness.clock.advance(1000)
    await ada.says("across a restart")
    harness.clock.jump(-3_600_000)
    await harness.crash_and_restart()
    await harness.clock.advance(1000)

    assert ada.replies == ["re: while running", "re: across a restart"]
