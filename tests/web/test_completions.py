"""The OpenAI-compatible endpoint, through OpenAI's own client."""

import asyncio
from base64 import b64encode
from io import BytesIO

import httpx2
import openai
import pytest
from PIL import Image

from openclaw_service.channels.contract import until
from openclaw_store import RunError, Usage
from tests.web.served import TOKEN, token_of, tokens

ON = tokens(shop="chat", rita="read") | {
    "http": {"endpoints": {"chatCompletions": {"enabled": True}}}
}
AGENTS = {"list": [{"id": "main"}, {"id": "sales"}]}


@pytest.fixture
async def api(serve):
    return await serve({"gateway": ON, "agents": AGENTS})


def client(api, token=TOKEN):
    http = httpx2.AsyncClient(trust_env=False, limits=httpx2.Limits(max_keepalive_connections=0))
    return openai.AsyncOpenAI(base_url=f"{api.url}/v1", api_key=token, http_client=http)


def user(content):
    return {"role": "user", "content": content}


async def complete(api, *messages, token=TOKEN, model="openclaw", **options):
    return await client(api, token).chat.completions.create(
        model=model, messages=messages, **options
    )


async def ask(api, text, **options):
    return (await complete(api, user(text), **options)).choices[0].message.content


async def streamed(api, text, **options):
    chunks = await complete(api, user(text), stream=True, **options)
    return "".join([chunk.choices[0].delta.content or "" async for chunk in chunks])


async def test_it_is_off_by_default(serve):
    with pytest.raises(openai.NotFoundError, match=r"chatCompletions\.enabled"):
        await ask(await serve(), "hi")


async def test_an_answer_comes_through_the_pipeline_with_its_usage(api):
    api.harness.model.will("Hello.", Usage(input=7, output=2))
    completion = await complete(api, user("hi"), temperature=0.2)
    [choice] = completion.choices
    assert (choice.message.content, choice.finish_reason) == ("Hello.", "stop")
    assert (completion.usage.prompt_tokens, completion.usage.total_tokens) == (7, 9)
    assert api.harness.sql("SELECT text, outcome FROM v_exchanges") == [("hi", "answered")]


async def test_the_model_names_the_agent(api):
    models = [model.id async for model in client(api).models.list()]
    assert models == ["openclaw", "openclaw/main", "openclaw/sales"]
    assert (await client(api).models.retrieve("openclaw/sales")).id == "openclaw/sales"
    await ask(api, "hi", model="openclaw/sales")
    assert api.harness.sql("SELECT agent_id FROM v_sessions") == ["sales"]
    with pytest.raises(openai.NotFoundError, match="openclaw/sales") as refusal:
        await ask(api, "hi", model="gpt-4o")
    assert refusal.value.code == "model_not_found"


@pytest.mark.parametrize("token", [TOKEN, token_of("shop")])
async def test_with_no_user_the_requests_own_messages_are_the_whole_context(api, token):
    await ask(api, "my secret", token=token)
    system = {"role": "system", "content": "Be brief."}
    earlier = user("I am Ann"), {"role": "assistant", "content": "Hi Ann"}
    await complete(api, system, *earlier, user([{"type": "text", "text": "Who?"}]), token=token)
    entries = api.harness.model.requests[-1].entries
    said = [(entry.role, entry.content) for entry in entries]
    assert said == [("user", "I am Ann"), ("assistant", "Hi Ann"), ("user", "Be brief.\n\nWho?")]


async def test_a_user_has_a_lasting_session_and_resent_history_is_not_doubled(api):
    await ask(api, "one", user="ann")
    await ask(api, "other", user="bob")
    await complete(
        api, user("one"), {"role": "assistant", "content": "re: one"}, user("two"), user="ann"
    )
    said = [entry.content for entry in api.harness.model.requests[-1].entries]
    assert said == ["one", "re: one", "two"]


@pytest.mark.parametrize("options", [{}, {"user": "ann"}])
async def test_a_repeat_with_the_same_key_gets_the_first_answer_even_after_a_crash(api, options):
    once = {"extra_headers": {"Idempotency-Key": "k"}, **options}
    assert await ask(api, "hi", **once) == "re: hi"
    await api.close()
    await api.reopen()
    assert await ask(api, "hi", **once) == await streamed(api, "hi", **once) == "re: hi"
    assert len(api.harness.model.requests) == 1
    assert await ask(api, "mine", token=token_of("shop"), **once) == "re: mine"


async def test_text_is_streamed_before_the_model_has_finished(api):
    api.harness.model.will(
        "One two, and then some more", go_on := asyncio.Event(), " three.", Usage(output=3)
    )
    chunks = await complete(api, user("hi"), stream=True, stream_options={"include_usage": True})
    assert (await anext(chunks)).choices[0].delta.role == "assistant"
    assert (await anext(chunks)).choices[0].delta.content.startswith("One two")
    go_on.set()
    *rest, stop, usage = [chunk async for chunk in chunks]
    assert "".join(chunk.choices[0].delta.content for chunk in rest).endswith(" three.")
    assert (stop.choices[0].finish_reason, usage.usage.completion_tokens) == ("stop", 3)


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("<think>the plan</think>\n\nYes.\n", "Yes."),
        ("[[reply_to_current]] Yes, 안녕.", "Yes, 안녕."),
        ("NO way\n\nat all", "NO way\n\nat all"),
    ],
)
async def test_a_stream_holds_only_what_the_filters_let_through(api, said, shown):
    api.harness.model.will(*said)
    assert await streamed(api, "hi") == shown


async def test_silence_is_not_streamed(api):
    api.harness.model.script = lambda request: [*"NO_REPLY"]
    assert "NO" not in await streamed(api, "hi")


async def test_a_stream_says_blocks_and_a_prefix_once(serve):
    local = {"blockStreaming": True, "responsePrefix": "[bot]"}
    api = await serve({"gateway": ON, "channels": {"local": local}})
    api.harness.model.will(*[f"Paragraph {n}. {'word ' * 200}end.\n\n" for n in range(3)])
    text = await streamed(api, "hi")
    assert text.startswith("[bot] Paragraph 0.") and text.endswith("word end.")
    assert (text.count("Paragraph"), text.count("word")) == (3, 600)


async def test_a_picture_in_a_data_url_is_attached(api):
    Image.new("RGB", (8, 8)).save(picture := BytesIO(), "PNG")
    url = f"data:image/png;base64,{b64encode(picture.getvalue()).decode()}"
    await ask(api, [{"type": "image_url", "image_url": {"url": url}}])
    [media] = api.harness.sql("SELECT media FROM v_transcript WHERE role = 'user'")
    assert "image/png" in media


@pytest.mark.parametrize("how", [ask, streamed])
async def test_a_failed_run_is_an_error_that_the_client_does_not_repeat(api, how):
    api.harness.model.will(RunError("auth", "models.providers.acme.apiKey is wrong"))
    with pytest.raises(openai.APIError, match="I cannot answer at the moment") as failure:
        await how(api, "hi", token=token_of("shop"))
    assert "acme" not in str(failure.value)
    assert await api.items("messages", "status") == ["failed"]


@pytest.mark.parametrize(
    ("messages", "options", "error", "told"),
    [
        ([user("hi")], {"token": "wrong"}, openai.AuthenticationError, "token is missing or wrong"),
        ([user("hi")], {"token": token_of("rita")}, openai.PermissionDeniedError, "role read"),
        ([], {}, openai.BadRequestError, "messages: "),
        ([user(" ")], {"stream": True}, openai.BadRequestError, "not empty"),
        ([{"role": "system", "content": "hi"}], {}, openai.BadRequestError, "the user's"),
        ([user("hi")], {"n": 2}, openai.BadRequestError, "n: "),
        ([user("hi")], {"tools": [{"type": "function"}]}, openai.BadRequestError, "tools: "),
        ([user("x" * 1_000_001)], {}, openai.BadRequestError, "1,000,000 bytes"),
        (
            [user([{"type": "image_url", "image_url": {"url": "cat.png"}}])],
            {},
            openai.BadRequestError,
            "data: URL",
        ),
    ],
)
async def test_a_refusal_has_openais_shape_and_stores_nothing(api, messages, options, error, told):
    with pytest.raises(error) as refusal:
        await complete(api, *messages, **options)
    assert told in refusal.value.body["message"] and refusal.value.type == "invalid_request_error"
    assert await api.items("messages", "id") == []


async def test_a_sender_past_their_budget_gets_a_429_in_a_customers_words(serve):
    budget = {"defaults": {"budget": {"perSender": {"dailyTokens": 5}}}}
    api = await serve({"gateway": ON, "agents": budget})
    api.harness.model.will("Hello.", Usage(input=7, output=2))
    await ask(api, "hi", user="ann", token=token_of("shop"))
    with pytest.raises(openai.RateLimitError) as refusal:
        await ask(api, "again", user="ann", token=token_of("shop"))
    assert refusal.value.body["message"].startswith("You have reached today's limit.")
    assert await api.items("messages", "status") == ["dropped", "answered"]


async def test_a_stream_whose_token_is_revoked_ends_in_an_error(api):
    api.harness.model.hold()
    chunks = await complete(api, user("hi"), stream=True, token=token_of("shop"))
    api.harness.reconfigure({"gateway": ON | tokens()})
    api.site.end_revoked_streams()
    with pytest.raises(openai.APIError, match="token is missing or wrong"):
        [chunk async for chunk in chunks]


@pytest.mark.parametrize(("key", "retry"), [({}, "false"), ({"Idempotency-Key": "a"}, None)])
async def test_after_a_stop_only_a_request_with_a_key_may_be_repeated(api, key, retry):
    api.harness.model.hold()
    asked = {"messages": [user("hi")]}
    asking = asyncio.create_task(api.http.post("/v1/chat/completions", json=asked, headers=key))
    await until(lambda: api.harness.model.requests, "the model's call")
    await api.harness.gateway.close(grace_ms=0)
    answer = await asking
    assert (answer.status_code, answer.headers.get("x-should-retry")) == (503, retry)
