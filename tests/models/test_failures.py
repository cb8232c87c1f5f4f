"""A failed call is classified, and nothing half-made comes of it."""

import asyncio
import gzip
import socket
import time
from email.utils import formatdate

import pytest
from openai.types import responses as r

from openclaw_service.models import answer, sse, transport
from openclaw_store import CutOff
from openclaw_store.values.inbound import Media
from openclaw_store.values.transcript import Entry
from tests.models.calls import CALL, KEY, config_of
from tests.models.server import DROP, HANG, Refusal
from tests.models.streams import chunk, response_end

on_completions = pytest.mark.parametrize("api", ["openai-completions"])


def error(message, **fields):
    return {"error": {"message": message, **fields}}


@on_completions
@pytest.mark.parametrize(
    ("status", "body", "kind", "retryable"),
    [
        (401, error("Incorrect API key provided"), "auth", False),
        (403, error("Not allowed"), "auth", False),
        (400, [error("API key not valid.", code=400, status="INVALID_ARGUMENT")], "auth", False),
        (402, error("Add credits or lower the token limit"), "billing", False),
        (429, error("Check your plan", code="insufficient_quota"), "billing", False),
        (400, error("Your credit balance is too low"), "billing", False),
        (429, [error("You exceeded your quota; check your billing details")], "rate_limit", True),
        (429, error("Too many tokens per minute; reduce the length"), "rate_limit", True),
        (529, error("Overloaded", type="overloaded_error"), "overloaded", True),
        (500, error("Overloaded"), "overloaded", True),
        (503, "<html>upstream is down</html>", "overloaded", True),
        (408, "", "timeout", True),
        (409, error("Conflict"), "other", True),
        (500, error("Oops"), "other", True),
        (404, {"error": "model 'm' not found"}, "model_not_found", False),
        (400, error("m is not a valid model ID"), "model_not_found", False),
        (400, error("Too long", code="context_length_exceeded"), "context_overflow", False),
        (400, error("prompt is too long: 9 tokens > 8 maximum"), "context_overflow", False),
        (500, error("the request exceeds the available context size"), "context_overflow", False),
        (400, error("Failed", metadata={"raw": "context length"}), "context_overflow", False),
        (413, error("Too big", type="request_too_large"), "context_overflow", False),
        (400, error("Range of input length should be [1, 5000]"), "context_overflow", False),
        (429, error("Request too large for m on tokens per min"), "context_overflow", False),
        (400, error("Content Exists Risk"), "filtered", False),
        (400, error("No", code="content_filter"), "filtered", False),
        (403, error("Your input was flagged for harassment"), "filtered", False),
        (400, error("Failed to call a function.", code="tool_use_failed"), "other", True),
        (400, error("No image was sent, so this is not about one"), "rejected", False),
        (422, "", "rejected", False),
    ],
)
async def test_a_refusal_is_classified(ask, status, body, kind, retryable):
    failure = (await ask(Refusal(status, body))).error
    assert (failure.kind, failure.retryable, failure.provider) == (kind, retryable, "acme")


@on_completions
@pytest.mark.parametrize(
    ("status", "message", "kind"),
    [
        (400, "image exceeds 5 MB maximum", "image_refused"),
        (500, "image input is not supported", "image_refused"),
        (400, "Content was refused", "rejected"),
        (413, "request_too_large", "image_refused"),
        (400, "maximum context length is 8 tokens", "context_overflow"),
        (400, "This revision has no reasoning", "rejected"),
        (429, "Too many images per minute", "rate_limit"),
    ],
)
async def test_a_refusal_of_a_request_with_an_image_is_classified(ask, status, message, kind):
    entry = Entry("user", "Look", media=(Media("a.png", "image/png"),))
    outcome = await ask(Refusal(status, error(message)), entry, images={"a.png": bytes(600_000)})
    assert outcome.error.kind == kind


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"Retry-After": "90"}, 90_000),
        ({"Retry-After": "1", "retry-after-ms": "250.5"}, 251),
        ({"Retry-After": formatdate(0, usegmt=True)}, 0),
        ({"Retry-After": "inf"}, None),
        ({}, None),
    ],
)
async def test_the_wait_is_passed_on_and_nothing_is_retried(ask, server, headers, wait):
    failure = (await ask(Refusal(429, error("Slow down"), headers))).error
    assert (failure.kind, failure.retry_after_ms, len(server.asked)) == ("rate_limit", wait, 1)


@on_completions
@pytest.mark.parametrize(
    ("body", "wait"),
    [
        ([error("Quota exceeded.", details=[{"retryDelay": "8s"}])], 8000),
        (error("Limit 6000, Used 5900. Please try again in 1m2.5s. Need more?"), 62_500),
        (error("Please try again in 750ms."), 750),
        (error("Please retry after 20 seconds."), 20_000),
        (error("Try again in 2 minutes"), 120_000),
        (error("Slow down", retry_after=3), 3000),
        (error("Slow down", metadata={"retry_after_seconds": 1.5}), 1500),
        (error("Limit 6000. Try again in a while."), None),
    ],
)
async def test_the_wait_may_be_in_the_body(ask, body, wait):
    assert (await ask(Refusal(429, body))).error.retry_after_ms == wait


@on_completions
async def test_the_wait_may_be_a_date(ask):
    headers = {"Retry-After": formatdate(time.time() + 7200, usegmt=True)}
    failure = (await ask(Refusal(503, "", headers))).error
    assert round(failure.retry_after_ms / 3_600_000) == 2


@pytest.mark.parametrize(
    ("api", "event", "kind", "retryable"),
    [
        ("openai-completions", error("Slow down", code=429), "rate_limit", True),
        ("openai-completions", error("Oops", type="server_error"), "other", True),
        ("openai-completions", {"choices": [{"finish_reason": "error"}]}, "other", True),
        ("openai-completions", b'{"error": "context window exceeded"}', "context_overflow", False),
        ("openai-responses", {"type": "error", "code": "rate_limit_exceeded"}, "rate_limit", True),
        (
            "openai-responses",
            response_end(
                r.ResponseFailedEvent, "failed", error={"code": "invalid_prompt", "message": "No"}
            ),
            "rejected",
            False,
        ),
        (
            "anthropic-messages",
            {"type": "error"} | error("Busy", type="overloaded_error"),
            "overloaded",
            True,
        ),
    ],
)
async def test_an_error_inside_a_stream_is_classified(ask, stream, event, kind, retryable):
    outcome = await ask([*stream("The total", call=CALL, ending=None), event])
    assert (outcome.error.kind, outcome.error.retryable, outcome.calls) == (kind, retryable, [])


@pytest.mark.parametrize("last", [b"", DROP, b'data: {"cho', b"data: 7\n\n"])
async def test_a_stream_that_just_stops_is_worth_another_try(ask, stream, last):
    outcome = await ask([*stream("The total is", call=CALL, ending=None), last])
    assert (outcome.error.retryable, outcome.calls) == (True, [])


@on_completions
async def test_a_connection_that_breaks_after_the_finish_reason_loses_nothing(ask):
    outcome = await ask([chunk(content="12"), chunk("stop"), DROP])
    assert (outcome.text, outcome.error) == ("12", None)


async def test_a_call_cut_off_by_the_limit_is_not_run_but_is_paid_for(ask, stream):
    outcome = await ask(stream("Wait.", call=CALL._replace(arguments='{"ci'), ending="length"))
    assert (outcome.calls, outcome.error.retryable, outcome.usage.output) == ([], False, 20)
    assert "raise maxTokens" in outcome.error.detail


async def test_text_cut_off_by_the_limit_is_said_to_be(ask, stream):
    outcome = await ask(stream("Once upon a", ending="length"))
    assert (outcome.text, outcome.events[-1], outcome.error) == ("Once upon a", CutOff(), None)


async def test_reasoning_that_uses_up_the_limit_is_explained(ask, stream):
    outcome = await ask(stream(thought="Hm.", ending="length"))
    assert "before any text; raise maxTokens" in outcome.error.detail


async def test_a_filtered_answer_is_not_tried_again(ask, stream):
    outcome = await ask(stream("First,", call=CALL, ending="refused"))
    assert (outcome.calls, outcome.error.kind, outcome.error.retryable) == ([], "filtered", False)


async def test_a_page_in_place_of_a_stream_is_shown_to_the_operator(ask):
    outcome = await ask(Refusal(200, "<html>Sign in</html>"))
    assert "Sign in" in outcome.error.detail


def delta(**fields):
    return {"choices": [{"delta": fields}]}


def piece(**fields):
    return {"type": "content_block_delta", "index": 1, "delta": fields}


WORDS = "and so on " * 100


@pytest.mark.parametrize(
    ("api", "event"),
    [
        ("openai-completions", b"x" * 1000),
        ("openai-completions", b"data: x\n" * 500),
        ("openai-completions", b"<p>\n" * 500),
        ("openai-completions", delta(content=WORDS)),
        ("openai-completions", delta(reasoning_content=WORDS)),
        ("openai-completions", delta(reasoning_details=[{"index": 0, "text": WORDS}])),
        ("openai-completions", delta(reasoning_details=[{"data": ""}] * 10)),
        ("openai-completions", delta(tool_calls=[{"index": 0, "function": {"arguments": WORDS}}])),
        ("openai-completions", delta(tool_calls=[{"function": {"name": "f"}}] * 10)),
        ("openai-responses", {"type": "response.output_item.done", "item": {"type": WORDS}}),
        ("anthropic-messages", piece(partial_json=WORDS)),
        ("anthropic-messages", piece(signature=WORDS)),
    ],
)
async def test_what_a_server_can_make_us_hold_is_bounded(ask, stream, event, monkeypatch):
    monkeypatch.setattr(sse, "MAX_EVENT_BYTES", 50_000)
    monkeypatch.setattr(answer, "MAX_ANSWER_SIZE", 50_000)
    failure = (await ask([*stream("Hi", ending=None), *[event] * 300, HANG])).error
    assert ("50,000" in failure.detail, failure.retryable) == (True, False)


@on_completions
async def test_a_compressed_flood_is_ended_and_others_run_meanwhile(ask, monkeypatch):
    monkeypatch.setattr(transport, "MAX_BODY_BYTES", 10_000_000)
    flood = gzip.compress((b":" * 999 + b"\n") * 20_000)
    sizes, feed = [], sse.EventReader.feed

    def counted(reader, piece):
        if not sizes:
            asyncio.get_running_loop().call_soon(sizes.append, "another task")
        sizes.append(len(piece))
        return feed(reader, piece)

    monkeypatch.setattr(sse.EventReader, "feed", counted)
    outcome = await ask(Refusal(200, flood, {"Content-Encoding": "gzip"}))
    assert "limit of 10,000,000 bytes" in outcome.error.detail
    assert sum(sizes[: sizes.index("another task")]) < 1_000_000


@on_completions
async def test_only_the_start_of_a_huge_error_is_read(ask, monkeypatch):
    monkeypatch.setattr(transport, "MAX_BODY_BYTES", 1_000_000)
    page = gzip.compress(b"Down for repairs" + b" " * 20_000_000)
    failure = (await ask(Refusal(503, page, {"Content-Encoding": "gzip"}))).error
    assert (failure.kind, failure.detail) == ("overloaded", "acme answered 503: Down for repairs")


async def test_an_error_keeps_its_cause_but_not_the_key(ask):
    failure = (await ask(Refusal(500, error(f"RAW-DETAIL\n{KEY} " * 500)))).error
    assert failure.detail.startswith("acme answered 500: RAW-DETAIL [redacted]")
    assert "key-" not in failure.detail
    assert len(failure.detail) < 1100
    assert failure.__context__ is None


async def test_a_server_that_is_down_is_worth_another_try(ask, providers, api):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unanswered.getsockname()[1]}"
        providers.reconfigure(config_of(acme={"api": api, "baseUrl": f"http://{address}"}))
        failure = (await ask([])).error
    assert failure.retryable
    assert address in failure.detail
