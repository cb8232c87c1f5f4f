"""Voice notes: the transcript is the text, also for a mention in a group."""

import asyncio

import pytest

from openclaw_store import Quote
from openclaw_store.clock import MINUTE
from tests.inbound.looking import MODELS, latest, memory, prompt
from tests.media.samples import attach, picture


class Stenographer:
    """Hears a file's bytes as its words. The model `down` fails."""

    def __init__(self):
        self.calls = []
        self.listening = asyncio.Event()
        self.listening.set()

    async def transcribe(self, audio, model):
        self.calls.append((model.id, audio.name))
        await self.listening.wait()
        if model.id == "down":
            raise ConnectionError
        return audio.content.decode()


@pytest.fixture
def transcriber():
    return Stenographer()


@pytest.fixture
def hearing(start, transcriber):
    def hearing(*models, budget=None, **audio):
        audio["models"] = [{"provider": "lab", "model": id} for id in models or ["ears"]]
        named = {"groupChat": {"mentionPatterns": [r"\bbea\b"]}}
        config = MODELS | {"tools": {"media": {"audio": audio}}, "messages": named}
        if budget:
            config["agents"] = {"defaults": MODELS["agents"]["defaults"] | {"budget": budget}}
        return start(config, transcriber=transcriber)

    return hearing


async def speak(person, words, **fields):
    note = attach(person, words.encode(), "audio/ogg; codecs=opus", voice=True)
    await person.says("", attachments=[note], **fields)


async def test_the_first_model_that_answers_gives_the_messages_text(hearing, transcriber):
    harness = await hearing("down", "ears", "spare")
    await speak(harness.person("ada"), "buy milk")
    assert harness.model.prompts == [["buy milk"]]
    assert prompt(harness).endswith("[Transcript of the voice note] buy milk")
    assert transcriber.calls == [("down", "audio.ogg"), ("ears", "audio.ogg")]
    assert harness.sql("SELECT text FROM v_messages") == ["buy milk"]


async def test_a_reply_to_a_voice_note_has_its_words_without_hearing_it_again(hearing, transcriber):
    harness = await hearing()
    ada = harness.person("ada")
    note = attach(ada, b"buy milk", "audio/ogg", voice=True)
    await ada.says("", id="note", attachments=[note])
    await ada.says("in French?", reply_to=Quote(id="note", attachments=[note]))
    assert '"body": "buy milk"' in prompt(harness) and len(transcriber.calls) == 1


@pytest.mark.parametrize(
    ("mime", "fields", "sent_as"),
    [
        ("application/ogg", {"name": "talk.OGG"}, "audio.ogg"),
        ("application/octet-stream", {"name": "memo.m4a"}, "audio.m4a"),
        ("video/mp4", {"voice": True}, "audio.mp4"),
    ],
)
async def test_a_recording_is_heard_however_it_is_sent(hearing, transcriber, mime, fields, sent_as):
    ada = (await hearing()).person("ada")
    await ada.says("", attachments=[attach(ada, b"buy milk", mime, **fields)])
    assert (ada.replies, transcriber.calls) == (["re: buy milk"], [("ears", sent_as)])


@pytest.mark.parametrize("group", [None, "g"])
@pytest.mark.parametrize("budget", [{"dailyTokens": 100}, {"perSender": {"dailyTokens": 100}}])
async def test_transcription_is_billed_and_stops_at_a_budget(hearing, transcriber, budget, group):
    harness = await hearing("small", budget=budget)
    harness.model.script = lambda request: ["ok"]
    for _ in range(2):
        await speak(harness.person("ada", group=group), "la " * 39 + "lab")
    assert len(transcriber.calls) == 1
    [cost] = harness.sql("SELECT sum(cost) FROM v_usage")
    assert cost >= (120 * 2 + 30 * 10) / 1e6


@pytest.mark.parametrize(
    ("model", "audio", "words", "cause"),
    [
        ("ears", {"enabled": False}, "hi", "transcription is not set up"),
        ("ears", {"maxBytes": 1}, "hi", "it is too large to transcribe"),
        ("down", {}, "hi", "the transcription failed"),
        ("ears", {}, " ", "no speech was found in it"),
    ],
)
async def test_the_model_is_told_what_it_cannot_hear(hearing, model, audio, words, cause):
    harness = await hearing(model, **audio)
    await speak(harness.person("ada"), words)
    assert prompt(harness).endswith(f"[You cannot hear the voice note: {cause}.]")


async def test_a_spoken_name_is_a_mention_and_other_speech_is_history(hearing, transcriber):
    harness = await hearing()
    ada, ben = (harness.person(name, group="g") for name in ("ada", "ben"))
    await speak(ada, "lunch at noon")
    assert harness.model.requests == []
    await speak(ben, "Bea, book it")
    assert harness.model.prompts == [["Bea, book it"]]
    assert "Ada (ada): lunch at noon" in memory(harness)
    assert harness.sql("SELECT text FROM v_messages") == ["lunch at noon", "Bea, book it"]
    assert len(transcriber.calls) == 2


async def test_a_crash_during_a_transcription_loses_no_mention(hearing, transcriber):
    harness = await hearing()
    ada = harness.person("ada", group="g")
    transcriber.listening.clear()
    await speak(ada, "Bea, book it")
    await harness.crash_and_restart(downtime_ms=10 * MINUTE)
    transcriber.listening.set()
    await harness.clock.advance()
    assert ada.replies == ["re: Bea, book it"]


async def test_a_transcription_that_hangs_holds_up_nobody(hearing, transcriber):
    harness = await hearing()
    ada, ben = (harness.person(name, group="g") for name in ("ada", "ben"))
    transcriber.listening.clear()
    await speak(ada, "Bea, book it")
    await ben.says("bea, hello")
    assert len(ben.replies) == 1
    await harness.clock.advance(2 * MINUTE)
    assert harness.sql("SELECT status FROM v_messages") == ["history", "answered"]


async def test_staff_get_a_persons_files_and_speech_during_a_takeover(hearing, transcriber):
    harness = await hearing()
    ada, key = harness.person("ada"), "agent:main:memory:direct:ada"
    await ada.says("hello")
    await harness.gateway.controls.take_over(key)
    await ada.says("look", attachments=[attach(ada, picture(), "image/png")])
    await speak(ada, "it is broken")
    assert harness.sql("SELECT content, json_array_length(media) FROM transcript")[2:] == [
        ("look", 1),
        ("it is broken", 1),
    ]
    assert latest(harness, "text") == "it is broken" and len(harness.model.requests) == 1
    await harness.gateway.controls.release(key)
    await harness.clock.advance(MINUTE)
    assert len(ada.replies) == 2 and len(transcriber.calls) == 1
