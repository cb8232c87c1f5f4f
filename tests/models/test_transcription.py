"""Speech to text, against a loopback server."""

import pytest
from aiohttp import test_utils, web

from openclaw_store import File, RunError, parse_config
from openclaw_store.config import Policies
from openclaw_store.config.policy import NO_OVERRIDES
from tests.models.calls import KEY, open_providers

VOICE = File(b"OggS\x00\xff", "audio/ogg", "audio.ogg")


async def transcript_of(audio, provider, **model):
    audio_settings = {"models": [{"provider": "ears", "model": "whisper", **model}]}
    config = parse_config(
        {"models": {"providers": {"ears": provider}}, "tools": {"media": {"audio": audio_settings}}}
    )
    policies = Policies(config)
    [spec] = policies.run(policies.default_agent, NO_OVERRIDES).transcription
    async with open_providers(config) as providers:
        return await providers.transcribe(audio, spec)


@pytest.fixture
async def ears():
    async def transcribe(request):
        form = dict(await request.post())
        upload = form.pop("file")
        audio = File(upload.file.read(), upload.content_type, upload.filename)
        server.heard = (request.headers, form, audio)
        return server.reply

    app = web.Application()
    app.router.add_post("/v1/audio/transcriptions", transcribe)
    async with test_utils.TestServer(app) as server:
        server.reply = web.json_response({"text": " 우유 사 줘 "})
        server.provider = {"baseUrl": str(server.make_url("/v1")), "apiKey": KEY}
        yield server


async def test_the_audio_is_posted_with_the_providers_key(ears):
    assert await transcript_of(VOICE, ears.provider, language="ko") == "우유 사 줘"
    headers, form, audio = ears.heard
    assert headers["authorization"] == f"Bearer {KEY}"
    assert (form, audio) == ({"model": "whisper", "language": "ko"}, VOICE)


async def test_a_model_may_have_its_own_address_and_headers(ears):
    own = {"baseUrl": ears.provider["baseUrl"], "headers": {"X-Team": "shop"}}
    await transcript_of(VOICE, {"baseUrl": "https://acme.invalid"}, **own)
    assert ears.heard[0]["x-team"] == "shop"


@pytest.mark.parametrize("words", ["Buy milk", "42"])
async def test_plain_text_is_a_transcript(ears, words):
    ears.reply = web.Response(text=f"{words}\n")
    assert await transcript_of(VOICE, ears.provider) == words


@pytest.mark.parametrize(
    ("status", "content_type", "body", "cause"),
    [
        (
            401,
            "application/json",
            f'{{"error": "bad {KEY}"}}',
            r"ears answered 401: bad \[redacted",
        ),
        (200, "application/json", '{"error": "no speech"}', "no speech"),
        (200, "text/html", "<p>Sign in</p>", "Sign in"),
        (200, "text/plain", "a" * 5_000_000, "over 4,000,000 bytes"),
    ],
    ids=["a refusal", "an error", "a page", "a flood"],
)
async def test_anything_else_is_a_failure(ears, status, content_type, body, cause):
    ears.reply = web.Response(status=status, text=body, content_type=content_type)
    with pytest.raises(RunError, match=cause):
        await transcript_of(VOICE, ears.provider)
