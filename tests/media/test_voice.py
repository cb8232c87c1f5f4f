"""Voice notes: the transcript is the text, also for a mention in a group."""

import asyncio

import pytest

from openclaw_store.clock import MINUTE
from tests.inbound.looking import MODELS, memory, prompt
from tests.media.samples import attach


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
    def hearing(*models, **audio):
        audio["models"] = [{"provider": "lab", "model": id} for id in models or ["ears"]]
        named = {"groupChat": {"mentionPatterns": [r"\bbea\b"]}}
        config = MODELS | {"tools": {"media": {"audio": audio}}, "messages": named}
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
