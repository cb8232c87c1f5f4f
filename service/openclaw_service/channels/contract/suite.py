"""The contract itself. Subclass `ChannelContract` and write a `platform` fixture."""

import secrets
import traceback
from base64 import b64decode
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

import pytest
import pytest_asyncio

from openclaw_service.channels.contract.inbox import RecordingInbox, until
from openclaw_service.channels.contract.platform import (
    LINK,
    RETRY_AFTER_SECONDS,
    Fault,
    Kind,
    Platform,
    RichPlatform,
)
from openclaw_store import (
    Attachment,
    CannotTell,
    Choice,
    File,
    InboundMessage,
    OutboundMessage,
    Refused,
    RetryLater,
    SafeToResend,
    Sent,
    Unknown,
)
from openclaw_store.clock import SECOND

AWKWARD_TEXT = "naïve 😀 <b> & *not bold*\nsecond line"
_PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)
PICTURE = File(b64decode(_PIXEL) + bytes(range(256)), "image/png", "picture.png")
DOCUMENT = File(b"%PDF-1.7" + bytes(range(256)) * 2000, "application/pdf", "ferry times.pdf")
VOICE_NOTE = File(b"OggS" + bytes(range(256)), "audio/ogg")


def reply(to: InboundMessage, text: str = "", **fields: Any) -> OutboundMessage:
    key = secrets.token_hex(12)
    return OutboundMessage(to.route, text, key=key, created_at=to.sent_at or 0, **fields)


async def content_of(gateway: RecordingInbox, attachment: Attachment) -> bytes:
    return b"".join([piece async for piece in gateway.channel.download_stream(attachment)])


def needs(feature: bool, name: str) -> None:
    if not feature:
        pytest.skip(f"the platform has no {name}")


@pytest.mark.asyncio
class ChannelContract:
    """Switch off what the platform lacks, and switch on what else its fake can do."""

    acknowledges = True
    """False where nothing is acknowledged, and a stored cursor marks the place."""
    exactly_once = False
    """An idempotency key or a history settles a send whose answer was lost."""
    names_retry_after = True
    groups = True
    mentions = True
    replies = True
    receives_files = True
    sends_files = True
    server_errors = False
    kinds: tuple[Kind, ...] = ()

    @pytest_asyncio.fixture
    async def gateway(self, platform: Platform) -> AsyncIterator[RecordingInbox]:
        async with RecordingInbox(platform.channel) as inbox:
            yield inbox

    @pytest_asyncio.fixture
    async def hello(self, platform: Platform, gateway: RecordingInbox) -> InboundMessage:
        """A first message, which opens the direct chat."""
        return await gateway.arrival(await platform.say("hello"))

    async def test_a_direct_message_arrives_as_written(
        self, platform: Platform, gateway: RecordingInbox
    ) -> None:
        message = await gateway.arrival(await platform.say(AWKWARD_TEXT))
        assert (message.text, message.chat_type) == (AWKWARD_TEXT, "direct")
        assert (message.channel, message.account) == (gateway.channel.name, gateway.channel.account)
        assert message.sender and not message.sender.is_bot and not message.from_self

    async def test_a_group_message_says_whether_it_mentions_the_bot(
        self, platform: Platform, gateway: RecordingInbox
    ) -> None:
        needs(self.groups, "groups")
        aside = await gateway.arrival(await platform.say("chatter", group=True))
        assert aside.chat_type != "direct" and not aside.mentioned
        if self.mentions:
            call = await gateway.arrival(await platform.say("/status", group=True, mention=True))
            assert (call.mentioned, call.body_for_commands) == (True, "/status")

    async def test_a_reply_names_the_message_that_it_answers(
        self, platform: Platform, gateway: RecordingInbox, hello: InboundMessage
    ) -> None:
        needs(self.replies, "replies")
        message = await gateway.arrival(await platform.say("and more", reply_to=hello.id))
        assert message.reply_to and message.reply_to.id == hello.id

    async def test_a_burst_arrives_in_order(
        self, platform: Platform, gateway: RecordingInbox
    ) -> None:
        ids = [await platform.say(f"message {n}") for n in range(120)]
        await until(lambda: len(gateway.stored) >= len(ids), "the whole burst")
        assert [message.id for message in gateway.stored] == ids

    async def test_a_redelivery_is_recognisable_and_a_repeated_text_is_not(
        self, platform: Platform, gateway: RecordingInbox, hello: InboundMessage
    ) -> None:
        await gateway.restart()
        await platform.redeliver(hello.id or "")
        again = await gateway.arrival(await platform.say(hello.text))
        assert [message.id for message in gateway.stored] == [hello.id, again.id]

    async def test_a_committed_message_is_acknowledged(
        self, platform: Platform, hello: InboundMessage
    ) -> None:
        needs(self.acknowledges, "acknowledgements")
        await until(lambda: platform.acknowledged(hello.id or ""), "the acknowledgement")

    @pytest.mark.usefixtures("hello")
    async def test_a_crash_before_the_commit_loses_nothing(
        self, platform: Platform, gateway: RecordingInbox
    ) -> None:
        gateway.hold_commits()
        pending = await platform.say("do not lose me")
        await until(lambda: any(m.id == pending for m in gateway.offered), "the hand-over")
        await gateway.stop()
        assert not (self.acknowledges and platform.acknowledged(pending))
        await gateway.start()
        assert (await gateway.arrival(pending)).text == "do not lose me"

    @pytest.mark.usefixtures("hello")
    async def test_a_failed_commit_loses_nothing(
        self, platform: Platform, gateway: RecordingInbox
    ) -> None:
        gateway.commits_to_fail = 1
        first, second = await platform.say("first"), await platform.say("second")
        assert (await gateway.arrival(first)).text == "first"
        assert (await gateway.arrival(second)).text == "second"

    async def test_what_was_said_during_downtime_arrives_in_order(
        self, platform: Platform, gateway: RecordingInbox, hello: InboundMessage
    ) -> None:
        await gateway.stop()
        ids = [await platform.say(f"missed {n}") for n in range(120)]
        await gateway.start()
        await until(lambda: len(gateway.stored) > len(ids), "the missed messages")
        assert [message.id for message in gateway.stored] == [hello.id, *ids]

    async def test_a_file_is_fetched_by_its_reference_even_after_a_restart(
        self, platform: Platform, gateway: RecordingInbox
    ) -> None:
        needs(self.receives_files, "inbound files")
        message = await gateway.arrival(await platform.say("look", file=PICTURE))
        (attachment,) = message.attachments
        assert attachment.mime.startswith("image/")
        assert not any(secret in message.model_dump_json() for secret in platform.secrets)
        await gateway.restart()
        assert await gateway.channel.download(attachment) == PICTURE.content

    async def _arrival_of(
        self,
        kind: Kind,
        platform: RichPlatform,
        gateway: RecordingInbox,
        text: str = "",
        file: File = PICTURE,
    ) -> InboundMessage:
        needs(kind in self.kinds, kind)
        message = await gateway.arrival(await platform.send_as(kind, text, file))
        assert message.sent_at
        return message

    @pytest.mark.parametrize("file", [DOCUMENT, PICTURE], ids=["pdf", "picture"])
    async def test_a_document_keeps_its_name_and_content(
        self, platform: RichPlatform, gateway: RecordingInbox, file: File
    ) -> None:
        (document,) = (await self._arrival_of("document", platform, gateway, file=file)).attachments
        assert (document.name, document.mime, document.voice) == (file.name, file.mime, False)
        assert await content_of(gateway, document) == file.content

    async def test_a_voice_note_is_told_from_an_audio_file(
        self, platform: RichPlatform, gateway: RecordingInbox
    ) -> None:
        (note,) = (await self._arrival_of("voice", platform, gateway, file=VOICE_NOTE)).attachments
        assert note.voice and note.mime.startswith("audio/")
        assert await content_of(gateway, note) == VOICE_NOTE.content

    async def test_an_album_is_one_message_or_its_parts_name_it(
        self, platform: RichPlatform, gateway: RecordingInbox
    ) -> None:
        last = await self._arrival_of("album", platform, gateway)
        parts = [m for m in gateway.stored if m.album == last.album] if last.album else [last]
        assert sum(len(part.attachments) for part in parts) == 2

    async def test_a_forward_is_marked_as_one(
        self, platform: RichPlatform, gateway: RecordingInbox
    ) -> None:
        message = await self._arrival_of("forward", platform, gateway, "/reset")
        assert message.forwarded and message.text + message.forwarded.text == "/reset"

    @pytest.mark.parametrize(
        ("kind", "text"), [("link", f"[this]({LINK})"), ("quotation", "> this")]
    )
    async def test_formatting_that_carries_meaning_becomes_markdown(
        self, platform: RichPlatform, gateway: RecordingInbox, kind: Kind, text: str
    ) -> None:
        assert (await self._arrival_of(kind, platform, gateway, "this")).text == text

    async def test_a_reply_brings_the_whole_message_and_its_file(
        self, platform: RichPlatform, gateway: RecordingInbox
    ) -> None:
        text = "One more point. " * 60 + "The end."
        message = await self._arrival_of("reply_to_file", platform, gateway, text)
        quote = message.reply_to or message.thread_starter
        assert quote and quote.text == text and not message.attachments
        assert [await content_of(gateway, file) for file in quote.attachments] == [PICTURE.content]

    async def test_only_a_text_at_the_limit_may_continue(
        self, platform: Platform, gateway: RecordingInbox
    ) -> None:
        needs("long" in self.kinds, "pastes that are cut")
        limit = gateway.channel.traits.text_limit
        parts = [await platform.say("a" * length) for length in (limit, limit // 2)]
        assert [(await gateway.arrival(part)).may_continue for part in parts] == [True, False]

    @pytest.mark.parametrize("fullest", [False, True], ids=["two", "as many as fit"])
    async def test_a_press_after_a_restart_is_one_message(
        self, platform: RichPlatform, gateway: RecordingInbox, hello: InboundMessage, fullest: bool
    ) -> None:
        traits = gateway.channel.traits
        needs(traits.max_choices > 1, "buttons")
        count, length = (traits.max_choices, traits.choice_label_limit) if fullest else (2, 3)
        choices = [Choice(f"{n:a<{length}}", f"{n:040}") for n in range(count)]
        text = "a" * traits.text_limit if fullest else AWKWARD_TEXT
        await gateway.channel.send(reply(hello, text, choices=tuple(choices)))
        (shown,) = platform.shown
        assert (shown.text, shown.buttons) == (text, choices)
        await gateway.restart()
        press = await platform.press(shown, choices[1])
        await until(lambda: platform.acknowledged(press), "the acknowledgement")
        await platform.redeliver(press)
        await gateway.arrival(await platform.say("thanks"))
        _, pressed, _ = gateway.stored
        assert (pressed.choice, pressed.mentioned) == (choices[1].id, True)
        assert (pressed.route, pressed.sender_id) == (hello.route, hello.sender_id)

    async def test_a_press_is_not_acknowledged_before_its_commit(
        self, platform: RichPlatform, gateway: RecordingInbox, hello: InboundMessage
    ) -> None:
        needs(gateway.channel.traits.max_choices > 0, "buttons")
        await gateway.channel.send(reply(hello, "Sure?", choices=(yes := Choice("Yes", "1"),)))
        gateway.hold_commits()
        press = await platform.press(platform.shown[0], yes)
        await until(lambda: any(message.choice for message in gateway.offered), "the hand-over")
        await gateway.stop()
        assert not platform.acknowledged(press)

    async def test_a_preview_can_gain_buttons(
        self, platform: Platform, gateway: RecordingInbox, hello: InboundMessage
    ) -> None:
        channel, yes = gateway.channel, Choice("Yes", "1")
        needs(channel.traits.edits and channel.traits.max_choices > 0, "buttons on edits")
        await channel.send(reply(hello, "draft"))
        await channel.edit(platform.shown[0].id, reply(hello, "Sure?", choices=(yes,)))
        assert [(shown.text, shown.buttons) for shown in platform.shown] == [("Sure?", [yes])]

    async def test_text_is_sent_as_written_to_the_chat_that_asked(
        self, platform: Platform, gateway: RecordingInbox, hello: InboundMessage
    ) -> None:
        outcome = await gateway.channel.send(reply(hello, AWKWARD_TEXT))
        (shown,) = platform.shown
        assert outcome == Sent(shown.id)
        assert (shown.conversation, shown.text) == (hello.conversation, AWKWARD_TEXT)

    async def test_a_send_needs_no_running_channel(
        self, platform: Platform, gateway: RecordingInbox, hello: InboundMessage
    ) -> None:
        await gateway.stop()
        channel = platform.channel()
        outcome = await channel.send(reply(hello, "stored before the restart"))
        await channel.close()
        assert isinstance(outcome, Sent | RetryLater)
        assert len(platform.shown) == isinstance(outcome, Sent)

    async def test_the_bot_does_not_take_its_own_words_for_a_persons(
        self, platform: Platform, gateway: RecordingInbox, hello: InboundMessage
    ) -> None:
        await gateway.channel.send(reply(hello, "my own words"))
        await gateway.arrival(await platform.say("thanks"))
        assert [m.text for m in gateway.stored if not m.from_self] == ["hello", "thanks"]

    async def test_a_send_can_refer_to_a_message(
        self, platform: Platform, gateway: RecordingInbox, hello: InboundMessage
    ) -> None:
        needs(self.replies, "replies")
        await gateway.channel.send(reply(hello, "about that", reply_to=hello.id))
        assert [shown.reply_to for shown in platform.shown] == [hello.id]

    @pytest.mark.parametrize("character", ["a", "€", "😀"])
    async def test_text_of_the_declared_limit_fits_one_message(
        self, platform: Platform, gateway: RecordingInbox, hello: InboundMessage, character: str
    ) -> None:
        units = len(character.encode("utf-16-le")) // 2
        text = character * (gateway.channel.traits.text_limit // units)
        assert isinstance(await gateway.channel.send(reply(hello, text)), Sent)
        assert [shown.text for shown in platform.shown] == [text]

    async def test_a_file_is_sent(
        self, platform: Platform, gateway: RecordingInbox, hello: InboundMessage
    ) -> None:
        needs(self.sends_files, "outbound files")
        assert isinstance(await gateway.channel.send(reply(hello, file=PICTURE)), Sent)
        assert [shown.file for shown in platform.shown] == [PICTURE.content]

    async def test_a_preview_is_edited_and_deleted(
        self, platform: Platform, gateway: RecordingInbox, hello: InboundMessage
    ) -> None:
        channel, draft = gateway.channel, reply(hello, "draft")
        needs(channel.traits.edits, "edits")
        sent = await channel.send(draft)
        assert isinstance(sent, Sent) and sent.platform_id
        for text in ("longer draft", "final", "final"):
            outcome = await channel.edit(sent.platform_id, replace(draft, text=text))
            assert isinstance(outcome, Sent)
            assert [shown.text for shown in platform.shown] == [text]
        assert isinstance(await channel.delete(hello.route, sent.platform_id), Sent)
        assert platform.shown == []

    @pytest.mark.parametrize(
        ("fault", "expected"),
        [("rate_limit", RetryLater), ("unavailable", RetryLater), ("refuse", Refused)],
    )
    async def test_a_send_that_is_turned_down_is_reported_and_not_repeated(
        self,
        platform: Platform,
        gateway: RecordingInbox,
        hello: InboundMessage,
        fault: Fault,
        expected: type[RetryLater | Refused],
    ) -> None:
        platform.spoil_next_send(fault)
        outcome = await gateway.channel.send(message := reply(hello, "answer"))
        assert isinstance(outcome, expected) and outcome.reason
        assert platform.shown == []
        if fault == "rate_limit" and self.names_retry_after:
            assert outcome == RetryLater(outcome.reason, RETRY_AFTER_SECONDS * SECOND)
        elif fault == "unavailable":
            assert isinstance(await gateway.channel.send(message), Sent)

    @pytest.mark.parametrize("fault", ["lose_answer", "lose_request", "server_error", "garble"])
    async def test_a_send_with_no_answer_is_unknown_until_checked(
        self, platform: Platform, gateway: RecordingInbox, hello: InboundMessage, fault: Fault
    ) -> None:
        needs(self.server_errors or fault.startswith("lose"), "server errors")
        platform.spoil_next_send(fault)
        outcome = await gateway.channel.send(message := reply(hello, "answer"))
        if self.exactly_once and isinstance(outcome, Sent):  # repeated under the same key
            assert len(platform.shown) == 1
            return
        assert isinstance(outcome, Unknown)
        assert outcome.server_error == (fault == "server_error")
        assert len(platform.shown) == (fault != "lose_request")
        await gateway.restart()
        verdict = await gateway.channel.check(message)
        if isinstance(verdict, RetryLater):  # it may first wait for the platform's own report
            verdict = await gateway.channel.check(message)
        if isinstance(verdict, CannotTell) and not self.exactly_once:
            return
        resend = isinstance(verdict, SafeToResend)
        settled = await gateway.channel.send(message) if resend else verdict
        assert [settled] == [Sent(shown.id) for shown in platform.shown]

    async def test_a_send_cut_short_by_a_crash_is_not_doubled(
        self, platform: Platform, gateway: RecordingInbox, hello: InboundMessage
    ) -> None:
        needs(self.exactly_once, "way to settle a lost answer")
        await gateway.channel.send(message := reply(hello, "answer"))
        await gateway.restart()
        verdict = await gateway.channel.check(message)
        assert isinstance(verdict, Sent | SafeToResend)
        if isinstance(verdict, SafeToResend):
            await gateway.channel.send(message)
        assert [shown.text for shown in platform.shown] == ["answer"]

    async def test_an_outage_is_retried_and_leaks_no_secret(
        self,
        platform: Platform,
        gateway: RecordingInbox,
        hello: InboundMessage,
        caplog: pytest.LogCaptureFixture,
    ) -> None:
        await gateway.stop()
        channel, message = platform.channel(), reply(hello, "answer")
        async with platform.unreachable():
            outcome, verdict = await channel.send(message), await channel.check(message)
        await channel.close()
        assert isinstance(outcome, RetryLater) and not isinstance(verdict, Sent)
        await gateway.start()
        assert isinstance(await gateway.channel.send(message), Sent)
        assert len(platform.shown) == 1
        errors = [traceback.format_exception(error) for error in gateway.errors]
        visible = f"{outcome} {verdict} {errors} {caplog.text}"
        assert not any(secret in visible for secret in platform.secrets)
