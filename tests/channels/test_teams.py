"""Teams keeps the channel contract, and believes only what Microsoft has signed."""

import json

import pytest

from openclaw_service.channels.contract import ChannelContract, RecordingInbox, until
from openclaw_service.channels.contract.suite import PICTURE, reply
from openclaw_store import ToolCall, ToolResult
from openclaw_store.channel import DownloadRefused, Refused, Sent, Unknown
from openclaw_store.clock import DAY, MINUTE
from openclaw_store.errors import ConfigError
from openclaw_store.testing import Harness, ManualClock
from openclaw_store.values.inbound import File
from tests.channels.fake_teams import ADA, BOT, DIRECT, PASSWORD, FakeTeams, mention_of
from tests.channels.server import WebhookCaller

REPORT = File(b"%PDF-1.7", "application/pdf", "report.pdf")


@pytest.fixture
async def platform():
    async with WebhookCaller("/api/messages") as caller, FakeTeams(caller) as teams:
        yield teams


async def post(platform, activity, **signing):
    return await platform.caller.post(json.dumps(activity), platform.signed(**signing))


class TestContract(ChannelContract):
    """The fake keeps calling until it is answered. Teams itself soon gives up."""

    server_errors = True
    kinds = ("document", "forward", "link", "quotation")


@pytest.mark.parametrize(
    "signing",
    [
        {"key": "second"},
        {"kid": "second"},
        {"algorithm": "none"},
        {"algorithm": "HS256", "key": "a shared secret of thirty-two bytes"},
        {"aud": "another-bot"},
        {"iss": "https://sts.windows.net/tenant/"},
        {"exp": 1},
        {"exp": None},
        {"nbf": 2**40},
        {"serviceurl": "http://127.0.0.1/amer/"},
        {"serviceurl": None},
    ],
    ids=str,
)
async def test_an_unsound_token_is_refused(platform, gateway, signing):
    assert await post(platform, platform.activity("hi"), **signing) == 401
    assert (gateway.offered, gateway.cursors) == ([], {})


async def test_a_call_that_is_unsigned_or_malformed_stores_nothing(platform, gateway):
    body, caller = json.dumps(platform.activity("hi")), platform.caller
    for token in ({}, {"Authorization": "Bearer a.b.c"}):
        assert await caller.post(body, token) == 401
    assert await caller.post("[", platform.signed()) == 400
    assert await post(platform, platform.activity("hi", conversation=None)) == 400
    assert await post(platform, platform.activity("hi", channelId="webchat")) == 403
    assert await post(platform, platform.activity("hi", type="somethingNew")) == 200
    assert gateway.offered == []


async def test_no_address_in_a_message_gets_the_token(platform, gateway):
    async with FakeTeams(None) as elsewhere:
        url = f"{elsewhere.root}/emea/"
        assert await post(platform, platform.activity("hi", serviceUrl=url), serviceurl=url) == 403
        assert gateway.offered == []
        picture = {"contentType": "image/*", "contentUrl": f"{url}v3/attachments/1/views/original"}
        message = await gateway.arrival(platform.offer(platform.activity(attachments=[picture])))
        with pytest.raises(DownloadRefused, match="outside Teams"):
            await gateway.channel.download(message.attachments[0])
    assert elsewhere.calls == []


async def test_keys_are_renewed_when_one_is_new_or_all_are_old_but_not_at_every_call(platform):
    gateway = RecordingInbox(platform.channel)
    gateway.clock = clock = ManualClock()
    async with gateway:
        platform.keys["second"] = ["msteams"]
        assert await post(platform, platform.activity("too soon"), kid="second") == 401
        assert platform.key_fetches == 1
        await clock.advance(MINUTE)
        assert await post(platform, platform.activity("hi"), kid="second") == 200
        platform.keys["second"] = ["skype"]
        await clock.advance(DAY + 1)
        assert await post(platform, platform.activity("hi"), kid="second") == 401


async def test_messages_are_still_taken_while_the_bot_cannot_sign_in(platform, gateway):
    platform.password = "renewed"
    await gateway.stop()
    channel = platform.channel()
    with pytest.raises(ConfigError, match=r"Invalid client secret\. Check .*appPassword") as caught:
        await channel.run(gateway)
    assert await post(platform, platform.activity("hi")) == 200
    await channel.close()
    assert [message.text for message in gateway.stored] == ["hi"]
    assert PASSWORD not in str(caught.value)


async def test_a_withdrawn_token_is_replaced(platform, gateway, hello):
    platform.token = "another"
    assert isinstance(await gateway.channel.send(reply(hello, "answer")), Sent)


async def test_a_gateway_timeout_may_have_posted(platform, gateway, hello):
    platform.spoil_next_send("timeout")
    assert isinstance(await gateway.channel.send(reply(hello, "answer")), Unknown)


async def test_a_thread_is_answered_in_place_and_in_its_region_after_a_restart(platform, gateway):
    chat = {"id": "19:Room@thread.tacv2;messageid=17", "conversationType": "channel"}
    activity = platform.activity(
        "<at>Claw</at> ask <at>Ada King</at>",
        conversation=chat,
        entities=[mention_of(BOT), mention_of(ADA)],
        channelData={"team": {"id": "19:Team"}},
    )
    message = await gateway.arrival(platform.offer(activity))
    assert (message.conversation, message.thread) == ("19:Room@thread.tacv2", "17")
    assert (message.chat_type, message.team, message.sender.id) == (
        "channel",
        "19:Team",
        "aaaa-ada",
    )
    assert (message.text, message.body_for_commands) == ("@Claw ask @Ada King", "ask @Ada King")
    assert message.mentioned and message.mentions_others
    await gateway.restart()
    await gateway.channel.typing(message.route, message.id)
    await gateway.channel.send(reply(message, "answer"))
    assert [place for place, _ in platform.calls] == [{"region": "emea", "chat": chat["id"]}] * 2


async def test_an_edit_arrives_but_no_other_update(platform, gateway, hello):
    for kind in ("undeleteMessage", "editMessage"):
        update = {"type": "messageUpdate", "id": hello.id, "channelData": {"eventType": kind}}
        await post(platform, platform.activity("hello there", **update))
    assert [(m.id, m.text, m.edited) for m in gateway.offered[1:]] == [
        (hello.id, "hello there", True)
    ]


async def test_a_shared_file_is_fetched_by_a_link_that_no_row_shows(platform, gateway):
    platform.files["shared"] = REPORT.content
    link = f"{platform.root}/emea/v3/attachments/shared/views/original?tempauth=open-sesame"
    shared = {
        "contentType": "application/vnd.microsoft.teams.file.download.info",
        "contentUrl": f"{platform.root}/page",
        "content": {"downloadUrl": link, "fileType": "pdf"},
        "name": REPORT.name,
    }
    message = await gateway.arrival(platform.offer(platform.activity(attachments=[shared])))
    (file,) = message.attachments
    assert (file.mime, file.name) == (REPORT.mime, REPORT.name)
    assert "open-sesame" not in message.model_dump_json()
    await gateway.restart()
    assert await gateway.channel.download(file) == REPORT.content
    with pytest.raises(DownloadRefused, match="appPassword was changed"):
        await platform.channel(appPassword="renewed").download(file)


async def test_a_reaction_goes_by_teams_id(platform, gateway, hello):
    for emoji in ("👀", "✅", "👍"):
        await gateway.channel.react(hello.route, hello.id, emoji)
    names = [place["name"] for place, _ in platform.calls]
    assert names == ["1f440_eyes", "2705_whiteheavycheckmark", "like"]


class TestOfferingAFile:
    @pytest.fixture
    async def offer(self, platform, gateway, hello):
        await gateway.channel.send(message := reply(hello, file=REPORT))
        gateway.files[hello.conversation, message.key] = REPORT
        return platform.calls[-1][1]["attachments"][0]["content"]

    async def answer(self, platform, offer, action, root=None, **fields):
        url = f"{root or platform.root}/drive/report"
        place = {"uploadUrl": url, "contentUrl": url, "uniqueId": "1", "fileType": "pdf"}
        value = {"action": action, "context": offer[f"{action}Context"]}
        value["uploadInfo"] = place | {"name": REPORT.name}
        invoke = platform.activity(type="invoke", name="fileConsent/invoke", value=value, **fields)
        assert await post(platform, invoke) == 200

    async def test_it_is_uploaded_and_shown_once_accepted(self, platform, gateway, offer):
        await self.answer(platform, offer, "accept")
        assert (platform.files, gateway.reports) == ({"report": REPORT.content}, [])
        assert platform.calls[-1][1]["attachments"][0]["contentType"].endswith("card.file.info")

    @pytest.mark.parametrize(("action", "reason"), [("decline", "declined"), ("accept", "lapsed")])
    async def test_if_it_never_goes_its_row_says_why(
        self, platform, gateway, offer, action, reason
    ):
        gateway.files.clear()
        await self.answer(platform, offer, action)
        ((key, outcome),) = gateway.reports
        assert key == offer["acceptContext"]["key"] and reason in outcome.reason

    @pytest.mark.parametrize(
        ("chat", "uploaded", "status"),
        [(DIRECT, {"report": REPORT.content}, "sent"), ({"id": "a:another"}, {}, "failed")],
    )
    async def test_it_outlasts_a_restart_and_goes_only_to_its_own_chat(
        self, platform, database, chat, uploaded, status
    ):
        async def write_report() -> ToolResult:
            """Write the report."""
            return ToolResult("written", files=[REPORT])

        def serving():
            config = {"channels": {"msteams": platform.settings(streaming={"mode": "off"})}}
            return Harness(database, config, channels=[platform.channel()], tools=[write_report])

        def statuses():
            return harness.sql("SELECT status FROM v_outbox")

        async with serving() as harness:
            harness.model.will(ToolCall("call-1", "write_report"))
            harness.model.will("NO_REPLY")
            await platform.say("the report, please")
            await until(lambda: statuses() == ["sent"], "the offer")
        (card,) = (body["attachments"][0] for _, body in platform.calls if "attachments" in body)
        async with serving() as harness:
            await until(lambda: harness.gateway.health().channels[0].state == "connected")
            await self.answer(platform, card["content"], "accept", conversation=chat)
            assert (platform.files, statuses()) == (uploaded, [status])

    async def test_it_is_uploaded_to_no_other_host(self, platform, gateway, offer):
        async with FakeTeams(None) as elsewhere:
            await self.answer(platform, offer, "accept", elsewhere.root)
        assert elsewhere.files == {} and len(gateway.reports) == 1

    async def test_a_group_takes_only_pictures(self, platform, gateway):
        message = await gateway.arrival(await platform.say("send it", group=True))
        assert isinstance(await gateway.channel.send(reply(message, file=REPORT)), Refused)
        assert isinstance(await gateway.channel.send(reply(message, file=PICTURE)), Sent)


async def test_formatted_text_goes_as_markdown(platform, gateway, hello):
    await gateway.channel.send(reply(hello, "yes", formatted="**yes**"))
    await gateway.channel.send(reply(hello, "2*3*4"))
    sent = [(body["text"], body["textFormat"]) for _, body in platform.calls]
    assert sent == [("**yes**", "markdown"), ("2*3*4", "plain")]


async def test_a_formatted_message_keeps_its_mention_and_emoji(platform, gateway):
    html = (
        '<blockquote itemtype="http://schema.skype.com/Reply">earlier</blockquote>'
        '<p><span itemtype="http://schema.skype.com/Mention" itemid="0">Claw</span> '
        '/new <s>9</s> <emoji alt="🙂"></emoji><img src="https://example.org/p" alt="image"></p>'
    )
    copy = {"contentType": "text/html", "content": html}
    activity = platform.activity("plain", attachments=[copy], entities=[mention_of(BOT)])
    message = await gateway.arrival(platform.offer(activity))
    assert (message.text, message.body_for_commands) == ("@Claw /new ~~9~~ 🙂", "/new ~~9~~ 🙂")
