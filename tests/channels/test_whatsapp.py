"""WhatsApp: the contract, signed and batched webhooks, statuses, and Meta's error codes."""

import pytest

from openclaw_service.channels.contract import ChannelContract, RecordingInbox, until
from openclaw_service.channels.contract.suite import reply
from openclaw_store import Choice
from openclaw_store.channel import (
    CannotTell,
    DownloadRefused,
    Refused,
    RetryLater,
    Sent,
    Unknown,
)
from openclaw_store.clock import MINUTE
from openclaw_store.errors import ConfigError
from openclaw_store.testing import Harness
from openclaw_store.values.inbound import Attachment, File
from tests.channels.fake_whatsapp import (
    ADA,
    GROUP,
    NUMBER,
    VERIFY_TOKEN,
    FakeWhatsApp,
    change,
    notification,
    signed,
)
from tests.channels.server import WebhookCaller


@pytest.fixture
async def platform():
    async with WebhookCaller("/whatsapp-webhook") as caller, FakeWhatsApp(caller) as whatsapp:
        yield whatsapp


class TestContract(ChannelContract):
    names_retry_after = False
    server_errors = True
    kinds = ("document", "voice", "forward")


def text(platform, body, **fields):
    return platform.message("text", {"body": body}, **fields)


def status(name, key, **fields):
    fields |= {"recipient_id": ADA["wa_id"], "biz_opaque_callback_data": key}
    return [change(statuses=[{"id": "wamid.ours", "status": name, "timestamp": "1"} | fields])]


@pytest.mark.parametrize(("token", "expected"), [(VERIFY_TOKEN, 200), ("guess", 401)])
async def test_the_challenge_is_echoed_only_for_the_verify_token(
    platform, gateway, token, expected
):
    query = {"hub.mode": "subscribe", "hub.verify_token": token, "hub.challenge": "<b>1158"}
    async with platform.caller.session.get(platform.caller.url, params=query) as answer:
        assert (answer.status, answer.content_type) == (expected, "text/plain")
        assert (await answer.text() == "<b>1158") == (expected == 200)


async def test_a_forged_or_malformed_body_stores_nothing(platform, gateway):
    body = notification([change(messages=[text(platform, "hi")])])
    assert await platform.caller.post(body, {}) == 401
    assert await platform.caller.post(body, signed(body, "another secret")) == 401
    assert await platform.caller.post(body.replace(b"hi", b"ho"), signed(body)) == 401
    assert await platform.caller.post(b'{"entry": 1}', signed(b'{"entry": 1}')) == 400
    assert gateway.offered == []


async def test_every_message_of_a_batch_is_taken_despite_its_neighbours(platform, gateway):
    bob = {"wa_id": "4790000000", "profile": {"name": "Bob"}}
    one, two, four, other = (text(platform, body) for body in ("1", "2", "4", "not ours"))
    three = text(platform, "3", **{"from": bob["wa_id"], "from_user_id": None})
    reaction = platform.message("reaction", {"message_id": "wamid.1", "emoji": "👍"})
    elsewhere = change(metadata=NUMBER | {"phone_number_id": "2"}, messages=[other])
    first = [change(contacts=[ADA], messages=[one, {"id": 5}, reaction, two]), elsewhere]
    second = [
        {"field": "account_update", "value": {}},
        change(contacts=[bob, ADA], messages=[three, four]),
    ]
    assert await platform.notify(first, second) == 200
    assert [(m.text, m.sender.name, m.conversation) for m in gateway.stored] == [
        ("1", "Ada", "+15552223333"),
        ("2", "Ada", "+15552223333"),
        ("3", "Bob", "+4790000000"),
        ("4", "Ada", "+15552223333"),
    ]


async def test_someone_who_shows_no_number_is_answered_by_user_id(platform, gateway):
    message = text(platform, "hi")
    del message["from"]
    contact = {"user_id": ADA["user_id"], "profile": {"name": "Ada", "username": "ada"}}
    await platform.notify([change(contacts=[contact], messages=[message])])
    (inbound,) = gateway.stored
    assert (inbound.sender.id, inbound.sender.username) == ("US.1349", "ada")
    await gateway.channel.send(reply(inbound, "hello"))
    assert (platform.posts[0]["recipient"], platform.posts[0].get("to")) == ("US.1349", None)


async def test_a_reply_to_the_bot_in_a_group_is_a_mention(platform, gateway):
    context = {"from": NUMBER["display_phone_number"], "id": "wamid.ours"}
    await platform.notify(
        [change(messages=[text(platform, "why?", group_id=GROUP, context=context)])]
    )
    (inbound,) = gateway.stored
    assert inbound.mentioned
    assert isinstance(await gateway.channel.send(reply(inbound, "because")), Sent)


@pytest.mark.parametrize(
    ("kind", "content", "expected"),
    [
        (
            "location",
            {"latitude": 59.9, "longitude": 10.7, "name": "Oslo"},
            "[Location: Oslo, 59.9, 10.7]",
        ),
        (
            "contacts",
            [{"name": {"formatted_name": "Bob"}, "phones": [{"phone": "+47 9"}]}],
            "[Contact: Bob, +47 9]",
        ),
        ("sticker", {"id": "7", "mime_type": "image/webp"}, "[Sticker]"),
        ("button", {"text": "Yes", "payload": "y"}, "Yes"),
        ("interactive", {"type": "list_reply", "list_reply": {"id": "1", "title": "Tea"}}, "Tea"),
        ("unsupported", {}, "[A kind of message that WhatsApp does not pass on]"),
    ],
)
async def test_content_that_is_not_text_is_described(platform, gateway, kind, content, expected):
    await platform.notify([change(messages=[platform.message(kind, content)])])
    assert [message.text for message in gateway.stored] == [expected]


async def test_an_edit_carries_the_id_of_the_original(platform, gateway, hello):
    edit = {"original_message_id": hello.id, "message": {"type": "text", "text": {"body": "hi"}}}
    await platform.notify([change(messages=[platform.message("edit", edit)])])
    assert [(m.id, m.text, m.edited) for m in gateway.stored[1:]] == [(hello.id, "hi", True)]


async def test_a_later_failure_is_reported_and_no_late_status_undoes_it(platform, gateway, hello):
    await gateway.channel.send(message := reply(hello, "answer"))
    key = platform.posts[0]["biz_opaque_callback_data"]
    errors = [{"code": 131047, "title": "Re-engagement message"}]
    await platform.notify(status("failed", key, errors=errors), status("sent", key))
    ((reported, outcome),) = gateway.reports
    assert reported == message.key
    assert isinstance(outcome, Refused) and "24-hour window" in outcome.reason


async def test_a_status_settles_a_send_whose_answer_was_lost(platform, gateway, hello):
    platform.spoil_next_send("lose_answer")
    message = reply(hello, "answer")
    assert isinstance(await gateway.channel.send(message), Unknown)
    assert isinstance(await gateway.channel.check(message), RetryLater)
    await platform.notify(status("delivered", message.key), status("read", message.key))
    assert gateway.reports == [(message.key, Sent("wamid.ours"))]
    assert await gateway.channel.check(message) == Sent("wamid.ours")


async def test_with_no_status_after_the_wait_it_cannot_tell(gateway, hello):
    message = reply(hello, "answer")
    assert isinstance(await gateway.channel.check(message), RetryLater)
    assert await gateway.channel.check(message) == CannotTell()


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ((400, 131056), RetryLater),
        ((400, 80007), RetryLater),
        ((500, 131000), Unknown),
        ((400, 131026), Refused),
        ((401, 190), RetryLater),
    ],
)
async def test_the_error_code_decides_the_outcome(platform, gateway, hello, error, expected):
    platform.next_error = error
    outcome = await gateway.channel.send(reply(hello, "answer"))
    assert isinstance(outcome, expected) and str(error[1]) in outcome.reason


@pytest.mark.parametrize(
    ("file", "kind"),
    [
        (File(b"x", "audio/ogg"), "audio"),
        (File(b"x", "image/gif", "a.gif"), "document"),
        (File(bytes(5_000_001), "image/png"), "document"),
        (File(b"a,b", "text/csv", "a.csv"), "document"),
        (File(b"%PDF", "application/pdf"), "document"),
    ],
    ids=["voice", "gif", "large", "csv", "pdf"],
)
async def test_a_file_goes_as_the_kind_that_can_carry_it(platform, gateway, hello, file, kind):
    await gateway.channel.send(reply(hello, file=file, voice=True))
    (post,) = platform.posts
    assert (post["type"], post[kind].get("voice", False)) == (kind, kind == "audio")


async def test_the_token_does_not_follow_a_file_to_another_host(platform, gateway):
    async with FakeWhatsApp(platform.caller) as stranger:
        platform.files["7"] = stranger.files["7"] = b"x"
        platform.media_root = stranger.root
        with pytest.raises(DownloadRefused, match="not a host of WhatsApp's"):
            await gateway.channel.download(Attachment(ref="7"))


async def test_typing_and_reactions_name_the_message(platform, gateway, hello):
    await gateway.channel.typing(hello.route, hello.id)
    await gateway.channel.react(hello.route, hello.id, "👀")
    typing, reaction = platform.posts
    assert (typing["message_id"], typing["typing_indicator"]) == (hello.id, {"type": "text"})
    assert reaction["reaction"] == {"message_id": hello.id, "emoji": "👀"}


async def test_a_wrong_token_names_its_key(platform):
    channel = platform.channel(accessToken="expired")
    with pytest.raises(ConfigError, match=r"190.*Check channels\.whatsapp\.accessToken"):
        await channel.run(RecordingInbox(platform.channel))
    await channel.close()


async def test_an_expired_token_degrades_the_channel_until_a_send_works(platform, gateway, hello):
    platform.next_error = (401, 190)
    assert (await gateway.channel.send(reply(hello, "answer"))).account_wide
    assert "190" in gateway.cause
    await gateway.arrival(await platform.say("still heard"))
    platform.next_error = None
    await gateway.channel.send(reply(hello, "answer"))
    assert gateway.is_connected


async def test_an_outage_in_a_status_has_the_reply_sent_again_once(platform, gateway, hello):
    sent = await gateway.channel.send(message := reply(hello, "answer"))
    failed = status("failed", message.key, id=sent.platform_id, errors=[{"code": 131016}])
    await platform.notify(failed, status("sent", message.key, id=sent.platform_id))
    assert "131016" in gateway.cause
    await gateway.channel.send(message)
    await platform.notify(failed)
    ((_, outcome),) = gateway.reports
    assert isinstance(outcome, RetryLater) and outcome.account_wide


@pytest.mark.parametrize(
    ("numbers", "known_as"),
    [((ADA["wa_id"], None), f"+{ADA['wa_id']}"), ((None, ADA["wa_id"]), ADA["user_id"])],
)
async def test_a_person_stays_the_same_when_their_number_is_hidden_or_shown(
    platform, gateway, numbers, known_as
):
    for number in numbers:
        await platform.notify([change(messages=[text(platform, "hi", **{"from": number})])])
        await gateway.restart()
    assert [(m.sender_id, m.conversation) for m in gateway.stored] == [(known_as, known_as)] * 2


@pytest.mark.parametrize(
    ("labels", "length", "kind"),
    [("ab", 1024, "button"), ("ab", 1025, "list"), ("aa", 1, "list"), (["a" * 21], 1, "list")],
)
async def test_choices_that_buttons_cannot_hold_are_a_list(
    platform, gateway, hello, labels, length, kind
):
    choices = tuple(Choice(label, str(n)) for n, label in enumerate(labels))
    assert isinstance(await gateway.channel.send(reply(hello, "a" * length, choices=choices)), Sent)
    assert platform.posts[0]["interactive"]["type"] == kind


CARD = {
    "emails": [{"email": "bob@example.org", "type": "WORK"}],
    "name": {"first_name": "Bob", "formatted_name": "Bob Gear"},
    "org": {"company": "Works"},
}
ITEM = {"product_retailer_id": "tea", "quantity": 2, "item_price": 3.5, "currency": "EUR"}


@pytest.mark.parametrize(
    ("kind", "content", "told"),
    [
        ("contacts", [CARD], "[Contact: Bob Gear, bob@example.org, Works]"),
        ("order", {"product_items": [ITEM]}, "[Order]\n- 2 x tea at 3.5 EUR"),
    ],
)
async def test_a_contact_and_an_order_are_told_in_full(platform, gateway, kind, content, told):
    await platform.notify([change(messages=[platform.message(kind, content)])])
    assert gateway.stored[0].text == told


async def test_the_gateway_sends_again_what_meta_failed_to_deliver(platform, tmp_path):
    config = {"channels": {"whatsapp": platform.settings()}}
    async with Harness(tmp_path / "gateway.db", config, channels=[platform.channel()]) as harness:
        await platform.say("hello")
        await until(lambda: harness.sql("SELECT status FROM v_outbox") == ["sent"])
        (key,) = {post.get("biz_opaque_callback_data") for post in platform.posts} - {None}
        await platform.notify(
            status("failed", key, id=platform.shown[0].id, errors=[{"code": 131016}])
        )
        assert harness.gateway.health().channels[0].state == "degraded"
        await harness.clock.advance(MINUTE)
        await until(lambda: harness.sql("SELECT status FROM v_outbox") == ["sent"])
        assert [shown.text for shown in platform.shown] == ["re: hello"] * 2
        assert harness.gateway.health().channels[0].state == "connected"
