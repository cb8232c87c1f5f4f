"""A failed call is classified, and nothing half-made comes of it."""

import socket
import time
from email.utils import formatdate

import pytest
from openai.types import responses as r

from openclaw_service.models import sse
from openclaw_store.values.inbound import Media
from openclaw_store.values.transcript import Entry
from tests.models.calls import CALL, KEY, config_of
from tests.models.server import DROP, Refusal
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
        (400, error("No image was sent, so this is not about one"), "other", False),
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
        (400, "Content was refused", "image_refused"),
        (413, "request_too_large", "image_refused"),
        (400, "maximum context length is 8 tokens", "context_overflow"),
        (400, "This revision has no reasoning", "other"),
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
async def test_the_wait_is_passed_on_and_the_sdk_does_not_retry(ask, server, headers, wait):
    failure = (await ask(Refusal(429, error("Slow down"), headers))).error
    assert (failure.kind, failure.retry_after_ms, len(server.asked)) == ("rate_limit", wait, 1)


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
            "other",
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


@pytest.mark.parametrize("last", [b"", b"data: [DONE]\n\n", DROP, b'data: {"cho', b"data: 7\n\n"])
async def test_a_stream_with_no_finish_reason_is_worth_another_try(ask, stream, last):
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


async def test_text_cut_off_by_the_limit_is_the_answer(ask, stream):
    outcome = await ask(stream("Once upon a", ending="length"))
    assert (outcome.text, outcome.error) == ("Once upon a", None)


async def test_reasoning_that_uses_up_the_limit_is_explained(ask, stream):
    outcome = await ask(stream(thought="Hm.", ending="length"))
    assert "before any text; raise maxTokens" in outcome.error.detail


async def test_a_filtered_answer_is_not_tried_again(ask, stream):
    outcome = await ask(stream("First,", call=CALL, ending="refused"))
    assert (outcome.calls, outcome.error.retryable) == ([], False)
    assert "content policy" in outcome.error.detail


async def test_a_page_in_place_of_a_stream_is_shown_to_the_operator(ask):
    outcome = await ask(Refusal(200, "<html>Sign in</html>"))
    assert "Sign in" in outcome.error.detail


@on_completions
async def test_an_endless_stream_is_ended(ask, monkeypatch):
    monkeypatch.setattr(sse, "MAX_STREAM_BYTES", 1000)
    assert "limit of 1,000 bytes" in (await ask([b"data: " + b"x" * 1000])).error.detail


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
