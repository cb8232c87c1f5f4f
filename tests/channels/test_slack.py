"""Slack keeps the channel contract on both transports, and catches up in chats and threads."""

import json
import time
from dataclasses import replace
from typing import get_args

import pytest

from openclaw_service.channels.contract import ChannelContract, RecordingInbox, until
from openclaw_service.channels.contract.platform import Kind
from openclaw_service.channels.contract.suite import PICTURE, reply
from openclaw_store import Choice
from openclaw_store.channel import DownloadRefused, Refused, SafeToResend, Sent, Unknown
from openclaw_store.errors import ConfigError
from tests.channels.fake_slack import (
    ADA,
    BOT,
    DIRECT,
    FROM_BOT,
    HUDDLE,
    ROOM,
    FakeSlack,
    Refusal,
    signed,
)
from tests.channels.server import WebhookCaller

EVENT = json.dumps(
    {"event": {"type": "message", "channel": DIRECT, "user": ADA, "ts": "1.1", "text": "hi"}}
)


@pytest.fixture(autouse=True)
def _time_to_look_up_names(monkeypatch):
    monkeypatch.setattr("openclaw_service.channels.slack.directory._PATIENCE_SECONDS", 30)


@pytest.fixture
async def platform():
    async with FakeSlack() as slack:
        yield slack


@pytest.fixture
async def over_http():
    async with WebhookCaller("/slack/events") as caller, FakeSlack(caller) as slack:
        yield slack


def texts(gateway):
    return [message.text for message in gateway.stored]


class TestSocketMode(ChannelContract):
    exactly_once = True
    replies = False  # Slack has threads instead
    server_errors = True
    kinds = get_args(Kind)

    @pytest.mark.parametrize(
        ("command", "words", "text"),
        [("/openclaw", "status", "/status"), ("/openclaw", "", "/help"), ("/new", "a", "/new a")],
    )
    async def test_a_slash_command_is_a_message(self, platform, gateway, command, words, text):
        ids = {"trigger_id": "1.2.a", "channel_id": ROOM, "user_id": ADA}
        await platform.interact("1", "slash_commands", ids | {"command": command, "text": words})
        await until(lambda: platform.acknowledged("1"))
        assert [(m.text, m.sender_id, m.mentioned) for m in gateway.stored] == [(text, ADA, True)]


class TestEventsApi(TestSocketMode):
    @pytest.fixture
    def platform(self, over_http):
        return over_http


class TestWebhookCalls:
    @pytest.fixture
    def platform(self, over_http):
        return over_http

    @pytest.mark.parametrize(
        ("body", "signing", "status"),
        [
            (EVENT, {"secret": "another"}, 401),
            (EVENT, {"age": 301}, 401),
            ("[", {}, 400),
            ('{"event": {"type": "message", "channel": "D01", "ts": "soon"}}', {}, 400),
            ('{"event": {"type": "something_new"}}', {}, 200),
            ('{"type": "app_rate_limited"}', {}, 200),
        ],
        ids=["forged", "stale", "not JSON", "malformed", "new event", "no event"],
    )
    async def test_nothing_is_stored_from(self, platform, gateway, body, signing, status):
        assert await platform.caller.post(body, signed(body, **signing)) == status
        assert gateway.offered == []

    @pytest.mark.usefixtures("gateway")
    async def test_the_challenge_is_echoed(self, platform):
        body, caller = '{"type": "url_verification", "challenge": "3eZ"}', platform.caller
        async with caller.session.post(caller.url, data=body, headers=signed(body)) as answer:
            assert await answer.text() == "3eZ"


async def test_a_first_start_answers_no_old_history(platform):
    await platform.write(DIRECT, "last week", age=600_000)
    async with RecordingInbox(platform.channel) as gateway:
        await gateway.restart()
        await gateway.arrival(await platform.say("today"))
    assert texts(gateway) == ["today"]


async def test_catching_up_covers_new_chats_and_replies_in_old_threads(platform, gateway):
    root = await gateway.arrival(await platform.say("root", group=True))
    await gateway.stop()
    await platform.say("in the thread", group=True, reply_to=root.id)
    for n in range(250):
        await platform.say(f"later {n}", group=True)
    await platform.say("a first direct message")
    platform.scripted["conversations.history"] = [Refusal("ratelimited", 429, wait=0)]
    await gateway.start()
    await gateway.arrival(await platform.say("live", group=True))
    await until(lambda: "a first direct message" in texts(gateway))
    in_room = [message.text for message in gateway.stored if message.conversation == ROOM]
    assert in_room == ["root", "in the thread", *(f"later {n}" for n in range(250)), "live"]
    assert gateway.errors == []


async def test_an_active_thread_catches_up_though_its_root_is_far_back(platform):
    root = (await platform.write(ROOM, "root", age=9000))["ts"]
    for _ in range(200):
        await platform.write(ROOM, "old", age=8000)
    async with RecordingInbox(platform.channel) as gateway:
        await gateway.arrival(await platform.say("heard", group=True, reply_to=root))
        await gateway.stop()
        missed = await platform.say("missed", group=True, reply_to=root)
        await gateway.start()
        await gateway.arrival(missed)
    assert texts(gateway) == ["heard", "missed"]


async def test_what_was_said_before_the_bot_joined_is_not_answered(platform, gateway):
    await gateway.stop()
    await platform.say("shall we invite it?", group=True, mention=True)
    await platform.write(ROOM, "has joined the channel", user=BOT, subtype="channel_join")
    welcome = await platform.say("welcome", group=True)
    await gateway.start()
    await gateway.arrival(welcome)
    assert texts(gateway) == ["welcome"]


@pytest.mark.parametrize("lookup", ["ratelimited", "missing_scope"])
async def test_a_group_message_catches_up_as_one_though_its_name_cannot_be_had(
    platform, gateway, lookup
):
    await gateway.stop()
    missed = (await platform.write(HUDDLE, "missed"))["ts"]
    platform.scripted["conversations.info"] = [Refusal(lookup)] * 9
    await gateway.start()
    assert (await gateway.arrival(missed)).chat_type == "group"


async def test_a_group_message_keeps_its_kind_without_the_scope_to_list_it(platform, gateway):
    lacking = [Refusal("missing_scope", needed="mpim:read")] * 9
    platform.scripted = {"conversations.info": [*lacking], "users.conversations": [*lacking]}
    await gateway.arrival((await platform.write(HUDDLE, "live"))["ts"])
    await gateway.stop()
    missed = (await platform.write(HUDDLE, "missed"))["ts"]
    await gateway.start()
    assert (await gateway.arrival(missed)).chat_type == "group"


async def test_a_mention_in_a_new_chat_waits_to_learn_its_kind(platform, gateway):
    platform.scripted["conversations.info"] = [Refusal("service_unavailable")]
    post = {"ts": f"{time.time() + 1:.6f}", "user": ADA, "text": f"<@{BOT}> hi"}
    platform.history[HUDDLE].append(post)
    await platform.offer(post | {"type": "app_mention", "channel": HUDDLE})
    assert (await gateway.arrival(post["ts"])).chat_type == "group"


async def test_a_refreshed_connection_loses_nothing_and_is_no_fault(platform, gateway, hello):
    socket, platform.socket = platform.socket, None
    between = await platform.say("between two sockets")
    await socket.send_json({"type": "disconnect", "reason": "refresh_requested"})
    await gateway.arrival(between)
    assert gateway.errors == []


async def test_missing_scopes_cost_names_and_history_but_no_live_message(platform, gateway, caplog):
    lacking = [Refusal("missing_scope", needed="im:history")]
    platform.scripted = {"conversations.history": lacking * 3, "users.info": lacking * 1}
    await gateway.restart()
    message = await gateway.arrival(await platform.say("hello"))
    assert (message.sender.id, message.sender.name) == (ADA, None)
    assert "wants the scope im:history" in caplog.text


async def test_an_unreadable_event_is_acknowledged_and_holds_up_nothing(platform, gateway):
    await platform.offer({"type": "message", "ts": "soon"})
    await platform.offer({"type": "reaction_added", "ts": "1.1"})
    await gateway.arrival(await platform.say("hello"))
    await until(lambda: platform.acknowledged("soon") and platform.acknowledged("1.1"))
    assert texts(gateway) == ["hello"]


async def test_a_mention_that_comes_as_two_events_is_one_message(platform, gateway):
    await platform.write(HUDDLE, f"<@{BOT}> ask <@{ADA}>")
    await until(lambda: len(gateway.offered) == 2)
    (message,) = gateway.stored
    assert gateway.offered == [message] * 2
    assert (message.text, message.body_for_commands) == (f"@claw ask <@{ADA}>", f"ask <@{ADA}>")
    assert (message.chat_type, message.team, message.mentions_others) == ("group", "T01", True)
    assert message.sender.name == "Ada King"


async def test_links_arrive_as_they_were_typed(platform, gateway):
    wire = "<https://a.test/?x=1&amp;y=2> <http://b.test|b.test> <https://c.test|docs> <!here>"
    message = await gateway.arrival((await platform.write(DIRECT, wire))["ts"])
    assert message.text == "https://a.test/?x=1&y=2 b.test [docs](https://c.test) @here"


@pytest.mark.filterwarnings("ignore:assistant.threads.setStatus is deprecated")
async def test_a_thread_on_the_bots_message_addresses_it_and_is_answered_there(platform, gateway):
    root = (await platform.write(ROOM, "it turns", **FROM_BOT))["ts"]
    message = await gateway.arrival(await platform.say("why?", group=True, reply_to=root))
    assert (message.thread, message.mentioned) == (root, True)
    assert message.thread_starter.text == "it turns"
    await gateway.channel.typing(message.route, message.id)
    await gateway.channel.send(reply(message, "gears", reply_to=message.id))
    assert [shown.reply_to for shown in platform.shown] == [root]
    assert [p["thread_ts"] for p in platform.params_of("assistant.threads.setStatus")] == [root]


async def test_a_reply_opens_a_thread_unless_its_target_is_made_up(platform, gateway, hello):
    for target in (hello.id, "1.5", "the last one"):
        message = reply(hello, "answer", reply_to=target)
        assert await gateway.channel.send(message) == await gateway.channel.check(message)
    assert [shown.reply_to for shown in platform.shown] == [hello.id, None, None]


async def test_an_edit_arrives_but_not_a_link_preview(platform, gateway, hello):
    before = platform.find(hello.id)
    for change in ({"attachments": [{"text": "A page"}]}, {"text": "hello there"}):
        event = {"type": "message", "subtype": "message_changed", "ts": "9.9"}
        await platform.announce(
            DIRECT, event | {"message": before | change, "previous_message": before}
        )
    await until(lambda: gateway.offered[1:])
    assert [(m.id, m.text, m.edited) for m in gateway.offered[1:]] == [
        (hello.id, "hello there", True)
    ]


async def test_plain_text_cannot_ping(platform, gateway, hello):
    await gateway.channel.send(reply(hello, "<!channel>"))
    (post,) = platform.params_of("chat.postMessage")
    assert (post["text"], post["mrkdwn"]) == ("&lt;!channel&gt;", False)


async def test_an_internal_error_may_have_posted(platform, gateway, hello):
    platform.scripted["chat.postMessage"] = [Refusal("internal_error")]
    assert isinstance(await gateway.channel.send(reply(hello, "answer")), Unknown)


@pytest.mark.parametrize("fault", ["lose_answer", "lose_request"])
async def test_history_settles_a_file_with_no_answer(platform, gateway, hello, fault):
    platform.spoil_next_send(fault)
    message = reply(hello, file=PICTURE)
    assert isinstance(await gateway.channel.send(message), Unknown)
    verdict = await gateway.channel.check(message)
    assert verdict == (Sent(platform.shown[0].id) if fault == "lose_answer" else SafeToResend())


async def test_the_token_does_not_follow_a_file_to_another_host(platform, gateway):
    message = await gateway.arrival(await platform.say("look", file=PICTURE))
    async with FakeSlack() as elsewhere:
        platform.files["F0"]["url_private"] = f"{elsewhere.root}/api/auth.test"
        with pytest.raises(DownloadRefused, match="outside Slack"):
            await gateway.channel.download(message.attachments[0])
    assert elsewhere.calls == []


async def test_a_reaction_goes_by_slacks_name(platform, gateway, hello):
    for emoji in ("👀", "👍🏽", "🤔", ":claw:"):
        await gateway.channel.react(hello.route, hello.id, emoji)
    names = [params["name"] for params in platform.params_of("reactions.add")]
    assert names == ["eyes", "+1", "thinking_face", "claw"]


@pytest.mark.parametrize("key", ["botToken", "appToken"])
async def test_a_wrong_token_is_named(platform, key):
    channel = platform.channel(**{key: "wrong"})
    with pytest.raises(ConfigError, match=rf"invalid_auth\. Check channels\.slack\.{key}"):
        await channel.run(RecordingInbox(platform.channel))
    await channel.close()


async def test_a_follow_up_in_a_thread_that_the_bot_answered_in_is_a_mention(platform, gateway):
    root = await platform.say("a question", group=True)
    before = await gateway.arrival(await platform.say("anyone?", group=True, reply_to=root))
    await gateway.channel.send(reply(before, "an answer"))
    after = await gateway.arrival(await platform.say("and then?", group=True, reply_to=root))
    await gateway.restart()
    later = await gateway.arrival(await platform.say("and now?", group=True, reply_to=root))
    aside = await gateway.arrival(await platform.say("lunch?", group=True))
    assert [m.mentioned for m in (before, after, later, aside)] == [False, True, True, False]


async def test_a_thread_that_the_bot_answered_in_long_ago_is_known_by_its_root(platform, gateway):
    root = await platform.write(ROOM, "a question", reply_users=[BOT])
    assert (
        await gateway.arrival(await platform.say("so?", group=True, reply_to=root["ts"]))
    ).mentioned


async def test_a_pasted_table_is_read(platform, gateway):
    runs = [{"type": "text", "text": "Pri"}, {"type": "text", "text": "ce"}]
    rich = {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": runs}]}
    rows = [
        [{"type": "raw_text", "text": "Item"}, rich],
        [{"type": "raw_text", "text": "a|b"}, {"type": "raw_number", "value": 12}],
    ]
    pasted = {"fallback": "[no preview available]", "blocks": [{"type": "table", "rows": rows}]}
    post = await platform.write(DIRECT, "which?", attachments=[pasted])
    told = (await gateway.arrival(post["ts"])).text
    assert told == "which?\n| Item | Price |\n| --- | --- |\n| a\\|b | 12 |"


async def test_a_forward_brings_its_files(platform, gateway):
    original = platform.find(await platform.say("look", group=True, file=PICTURE))
    post = await platform.write(DIRECT, "", attachments=[original | {"is_share": True}])
    (file,) = (await gateway.arrival(post["ts"])).attachments
    assert await gateway.channel.download(file) == PICTURE.content


@pytest.mark.parametrize(("letters", "outcome"), [(2000, Sent), (2001, Refused)])
async def test_an_edit_holds_4000_bytes(platform, gateway, hello, letters, outcome):
    draft = await gateway.channel.send(reply(hello, "draft"))
    edit = await gateway.channel.edit(draft.platform_id, reply(hello, "я" * letters))
    assert isinstance(edit, outcome)
    assert len(platform.params_of("chat.update")) == (outcome is Sent)


@pytest.mark.parametrize(("chat", "arrives"), [(DIRECT, True), (ROOM, False)])
async def test_a_reply_outlives_its_thread_only_in_a_direct_chat(
    platform, gateway, hello, chat, arrives
):
    route = hello.route._replace(conversation=chat, thread="1.5")
    await gateway.channel.send(replace(reply(hello, "answer"), route=route))
    assert bool(platform.shown) == arrives


async def test_a_press_in_a_thread_belongs_to_the_thread(platform, gateway):
    root = await platform.say("a question", group=True)
    asked = await gateway.arrival(await platform.say("well?", group=True, reply_to=root))
    await gateway.channel.send(reply(asked, "Sure?", choices=(yes := Choice("Yes", "1"),)))
    await platform.press(platform.shown[0], yes)
    await until(lambda: gateway.stored[-1].choice)
    assert (gateway.stored[-1].route, gateway.stored[-1].chat_type) == (asked.route, "channel")


async def test_group_messages_can_be_switched_off(platform):
    async with RecordingInbox(lambda: platform.channel(groupDms=False)) as gateway:
        await platform.write(HUDDLE, "live")
        await gateway.stop()
        await platform.write(HUDDLE, "missed")
        await gateway.start()
        last = await platform.write(HUDDLE, "again")
        await until(lambda: platform.acknowledged(last["ts"]))
        heard = await gateway.arrival(await platform.say("hello"))
    assert gateway.offered == [heard]
