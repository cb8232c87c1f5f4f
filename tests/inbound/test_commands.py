import pytest

from openclaw_store.clock import MINUTE
from openclaw_store.inbound.catalogue import COMMANDS
from openclaw_store.inbound.prompt import ABORTED_NOTE
from openclaw_store.machine.commands import HANDLERS
from openclaw_store.values.inbound import Attachment, Quote
from openclaw_store.values.transcript import ToolCall, Usage
from tests.inbound.looking import MODELS, OPEN, answer, latest, memory, prompt, telegram

FOLLOWUP = {"messages": {"queue": {"mode": "followup"}}}


@pytest.fixture
async def ada(start):
    return (await start(MODELS | FOLLOWUP)).person("ada")


async def test_every_command_is_answered_without_the_model_or_the_transcript(serve):
    config = telegram(**OPEN) | {"commands": {"ownerAllowFrom": [1]}}
    owner = (await serve(config)).person("1", group="-1")
    for name in COMMANDS:
        await owner.says(f"/{name}")
    assert len(owner.replies) == len(COMMANDS)
    assert set(owner.harness.sql("SELECT status FROM v_messages")) == {"command"}
    assert owner.harness.model.requests == owner.harness.sql("SELECT id FROM v_transcript") == []


def test_every_command_has_a_handler_or_sets_something():
    settings = {name for name, spec in COMMANDS.items() if spec.setting or spec.directive}
    assert {*HANDLERS, *settings, "models"} == set(COMMANDS)


async def test_a_command_is_answered_during_a_run_and_in_message_tool_mode(start):
    harness = await start({"messages": {"visibleReplies": "message_tool"}})
    ada = harness.person("ada")
    harness.model.hold()
    await ada.says("work")
    assert "State: running" in await answer(ada, "/status")
    assert harness.sql("SELECT status FROM v_runs") == ["running"]


async def test_an_acknowledgement_is_prefixed_and_threaded_like_a_reply(serve):
    config = telegram(**OPEN, responsePrefix="[{model}]", replyToMode="first") | MODELS
    ada = (await serve(config)).person("1")
    assert await answer(ada, "/stop", id="5") == "[small] There is nothing to stop."
    assert ada.bubbles[0].message.reply_to == "5"


async def test_stop_cancels_what_waits_and_the_run_and_tells_the_next_prompt(ada):
    harness = ada.harness
    release = harness.model.hold()
    await ada.says("one")
    await ada.says("two")
    await ada.says("/stop")
    release.set()
    await harness.clock.advance(MINUTE)
    assert ada.replies == ["Stopped, and cancelled 1 waiting message."]
    statuses = harness.sql("SELECT status FROM v_messages ORDER BY id")
    assert statuses == ["cancelled", "cancelled", "command"]
    await ada.says("three")
    assert prompt(harness) == f"{ABORTED_NOTE}\n\n[Fri 2027-01-01 12:01 UTC] three"
    await ada.says("four")
    assert prompt(harness) == "four"


async def test_a_stop_word_stops_a_run_and_is_otherwise_only_a_word(ada):
    assert await answer(ada, "Stop!") == "re: Stop!"
    ada.harness.model.hold()
    await ada.says("work")
    await ada.says("stop the music")
    assert latest(ada.harness) == "queued"
    assert (await answer(ada, "Stop!")).startswith("Stopped")


async def test_in_a_group_a_stop_word_needs_a_mention(start):
    harness = await start()
    ada = harness.person("ada", group="g")
    harness.model.hold()
    await ada.says("work", mentioned=True)
    await ada.says("stop")
    assert ada.replies == []
    assert await answer(ada, "@bot stop", mentioned=True, body_for_commands="stop") == "Stopped."


async def test_new_takes_a_model_or_else_a_first_prompt(ada):
    await ada.says("old")
    assert await answer(ada, "/new max") == "New session started. Model: lab/big (pinned)"
    assert await answer(ada, "/new max /think low headroom?") == "re: max headroom?"
    request = ada.harness.model.requests[-1]
    assert (request.model.ref, request.thinking) == ("lab/big", "low")
    assert await answer(ada, "/reset max") == "re: max"
    assert memory(ada.harness) == "max"


async def test_new_with_a_prompt_is_acknowledged_before_the_model_answers(ada):
    release = ada.harness.model.hold()
    await ada.says("/new hello")
    assert ada.replies == ["New session started."]
    release.set()
    await ada.harness.clock.advance()
    assert ada.replies[1:] == ["re: hello"]


async def test_new_cannot_pin_a_model_for_someone_who_may_not(serve):
    guest = (await serve(telegram(**OPEN) | MODELS)).person("1")
    assert await answer(guest, "/new max") == "re: max"
    assert guest.harness.model.requests[-1].model.ref == "lab/small"


async def test_what_is_forwarded_is_not_obeyed_but_a_comment_on_it_is(ada):
    for text, news in (("/reset", ""), ("try /model max on it", ""), ("/model max why?", "news")):
        await ada.says(text, forwarded=Quote(text=news))
        await ada.harness.clock.advance(MINUTE)
    assert ada.replies == ["re: /reset", "re: try /model max on it", "re: why?"]
    assert [request.model.id for request in ada.harness.model.requests] == ["small", "small", "big"]


async def test_more_words_can_reset(start):
    ada = (await start({"session": {"resetTriggers": ["/fresh", "start over"]}})).person("ada")
    await ada.says("old")
    assert await answer(ada, "start overthinking") == "re: start overthinking"
    assert (await answer(ada, "Start over")).startswith("New session")
    await ada.says("/fresh hello")
    assert memory(ada.harness) == "hello"


async def test_status_and_usage_show_what_was_spent(ada):
    for _ in range(2):
        ada.harness.model.will("done", Usage(input=9000, output=1000))
        await ada.says("work")
    assert (await answer(ada, "/status")).splitlines() == [
        "Session: agent:main:memory:direct:ada",
        "State: idle",
        "Model: lab/small",
        "Context: 10,000 of 100,000 tokens (10%)",
        "Last turn: 9,000 tokens in, 1,000 out, $0.0280",
        "Compactions: 0",
        "Queue: followup debounce:500ms cap:20 drop:summarize",
        "Thinking: off · Reasoning: off · Verbose: off · Usage footer: off",
    ]
    assert "This session: 18,000 tokens in, 2,000 out, $0.0560" in await answer(ada, "/usage cost")


async def test_status_shows_the_queue_and_a_run_that_has_gone_quiet(start):
    async def dig() -> str:
        """Take a long time."""
        await harness.clock.sleep(10 * MINUTE)
        return "done"

    harness = await start(FOLLOWUP | {"tools": {"timeoutSeconds": 3600}}, tools=[dig])
    ada = harness.person("ada")
    harness.model.will(ToolCall("1", "dig"))
    await ada.says("one")
    await ada.says("two")
    assert "State: running, 1 message queued" in await answer(ada, "/status")
    await harness.clock.advance(3 * MINUTE)
    assert "State: running, slow for 60 s, 1 message queued" in await answer(ada, "/status")


async def test_the_usage_footer_is_switched_on_and_off(ada):
    for command, reply in [("/usage on", "ok\n\nUsage: 5 in / 2 out"), ("/usage reset", "ok")]:
        await ada.says(command)
        ada.harness.model.will("ok", Usage(input=5, output=2))
        assert (await answer(ada, "work")).split() == reply.split()


async def test_compact_summarises_with_the_instructions_given(ada):
    harness = ada.harness
    assert await answer(ada, "/compact") == "There is nothing to compact."
    await ada.says("a long story")
    harness.model.will("THE GIST")
    await ada.says("/compact keep the names")
    request = harness.model.requests[-1]
    assert "keep the names" in request.system + memory(harness)
    assert (latest(harness), len(ada.replies)) == ("command", 3)
    await ada.says("go on")
    assert "THE GIST" in memory(harness) and "a long story" not in memory(harness)
    assert "Compactions: 1" in await answer(ada, "/status")


async def test_compact_during_a_run_waits_its_turn_and_says_so(ada):
    release = ada.harness.model.hold()
    await ada.says("work")
    assert "once" in await answer(ada, "/compact")
    release.set()
    await ada.harness.clock.advance(MINUTE)
    assert "re: work" in ada.replies
    assert "Compactions: 1" in await answer(ada, "/status")


async def test_steer_joins_the_run_whatever_the_mode_or_else_is_a_prompt(start):
    def look() -> str:
        """Look around."""
        return "nothing"

    harness = await start(FOLLOWUP, tools=[look])
    ada = harness.person("ada")
    assert await answer(ada, "/tell hello") == "re: hello"
    harness.model.will(1000, ToolCall("1", "look"))
    await ada.says("paint it")
    await ada.says("/steer in blue")
    await harness.clock.advance(MINUTE)
    assert ada.replies == ["re: hello", "re: paint it + in blue"]


async def test_a_prompt_after_a_command_keeps_its_photo(ada):
    ada.channel.files["p"] = b"picture"
    await ada.says("/new what is this?", attachments=[Attachment(ref="p", mime="image/png")])
    assert prompt(ada.harness).count("[media attached: ") == 1


async def test_activation_is_for_owners_in_groups(start):
    config = {"commands": {"allowFrom": {"*": ["*"]}, "ownerAllowFrom": ["ada"]}}
    harness = await start(config)
    owner, other = harness.person("ada", group="g"), harness.person("ben", group="g")
    assert "for groups" in await answer(harness.person("ada"), "/activation always")
    await other.says("/activation always", mentioned=True)
    assert owner.replies == []
    assert await answer(owner, "/activation always") == "Activation: always"
    assert await answer(other, "hello") == "re: hello"
    await owner.says("/activation mention")
    await other.says("hello")
    assert latest(harness) == "history"


async def test_whoami_and_help_suit_the_sender(serve):
    guest = (await serve(telegram(**OPEN))).person("42", group="-1")
    assert "Sender id: 42\nChat id: -1" in await answer(guest, "/id")
    listed = [line.partition(":")[0] for line in (await answer(guest, "/help")).splitlines()]
    assert listed == ["/stop", "/whoami"]


ASKED = ["stop", "new", "reset", "help", "whoami", "status", "think", "verbose", "model", "queue"]
RANKED = {"ownerAllowFrom": ["telegram:1"]}


@pytest.mark.parametrize(
    ("commands", "sender", "group", "allowed"),
    [
        (RANKED, "1", "-1", ASKED),
        (RANKED, "2", None, ASKED),
        (RANKED, "2", "-1", ASKED[:7]),
        (RANKED, "3", None, ASKED[:5]),
        (RANKED, "3", "-1", ["stop", "help", "whoami"]),
        (RANKED | {"allowFrom": {"*": [3]}}, "3", "-1", ASKED),
        (RANKED | {"allowFrom": {"*": [3]}}, "1", None, []),
        ({"allowFrom": {"*": ["*"], "telegram": [2]}}, "3", None, []),
    ],
)
async def test_who_has_which_commands(serve, commands, sender, group, allowed):
    harness = await serve(telegram(**OPEN | {"allowFrom": ["*", 2]}) | {"commands": commands})
    person = harness.person(sender, group=group)
    for name in ASKED:
        await person.says(f"/{name}", mentioned=True)
    obeyed = harness.sql("SELECT substr(text, 2) FROM v_messages WHERE status = 'command'")
    assert sorted(obeyed) == sorted(allowed)
    assert (len(person.replies), harness.model.requests) == (len(allowed), [])
