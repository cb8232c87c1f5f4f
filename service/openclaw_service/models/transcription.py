"""Speech to text, through any endpoint that takes OpenAI's `audio/transcriptions` request."""

from contextlib import closing, suppress

import aiohttp

from openclaw_service.models.answer import MAX_ANSWER_SIZE
from openclaw_service.models.endpoint import endpoint_of
from openclaw_service.models.failures import Reported, classify, fit_to_store
from openclaw_service.models.sse import parse
from openclaw_service.models.transport import Pools, Transport
from openclaw_store import Config, File, Redactor, RunError
from openclaw_store.config import Provider, TranscriptionSpec


async def transcribe(audio: File, model: TranscriptionSpec, config: Config, pools: Pools) -> str:
    """Makes one attempt, and fails with `RunError`."""
    provider = config.models.provider(model.provider) or Provider()
    own = {
        "base_url": model.base_url or provider.base_url,
        "headers": {**provider.headers, **model.headers},
    }
    endpoint = endpoint_of(model.provider, provider.model_copy(update=own))
    form = aiohttp.FormData({"model": model.id})
    for name, value in (("language", model.language), ("prompt", model.prompt)):
        if value:
            form.add_field(name, value)
    form.add_field("file", audio.content, filename=audio.name, content_type=audio.mime)
    payload = form()
    headers = {**endpoint.headers, "content-type": payload.content_type}
    transport = Transport(endpoint, endpoint.url("audio/transcriptions"), headers, pools)
    try:
        with closing(await transport.post(await payload.as_bytes())) as body:
            return _transcript(await body.start(MAX_ANSWER_SIZE), body.content_type)
    except Reported as report:
        error = classify(report)
    except RunError as failure:
        error = failure
    raise fit_to_store(error, model.provider, Redactor(config.secrets()))


def _transcript(content: bytes, content_type: str) -> str:
    if len(content) > MAX_ANSWER_SIZE:
        raise RunError("other", f"sent a transcript of over {MAX_ANSWER_SIZE:,} bytes")
    with suppress(ValueError, RecursionError):
        if isinstance(fields := parse(content), dict):
            if isinstance(text := fields.get("text"), str):
                return text.strip()
            raise Reported(fields)
    if content_type == "text/plain":
        return content.decode(errors="replace").strip()
    raise Reported(content)
