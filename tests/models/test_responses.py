import pytest
from openai.types import responses as r

from tests.models.calls import CALL, QUESTION, RESULT, WEATHER
from tests.models.streams import (
    response_deltas,
    response_end,
    response_item,
    response_message,
    responses,
)


@pytest.fixture
def api():
    return "openai-responses"


async def test_nothing_is_stored_so_reasoning_is_asked_for_encrypted(ask, server):
    await ask(responses("Hi"), thinking="high", tools=[WEATHER])
    assert server.body["store"] is False
    assert server.body["include"] == ["reasoning.encrypted_content"]
    assert server.body["reasoning"] == {"effort": "high", "summary": "auto"}
    assert server.body["tools"][0]["strict"] is False


async def test_reasoning_goes_back_with_the_items_that_it_led_to(ask, server):
    first = await ask(responses("Wait.", thought="Hm.", call=CALL))
    await ask(responses("Sunny"), QUESTION, first.entry, RESULT)
    assert [item.get("id") for item in server.body["input"]] == [
        None,
        "rs_1",
        "msg_1",
        "fc_1",
        None,
    ]


async def test_reasoning_that_was_not_encrypted_is_not_referred_to(ask):
    thought = response_item(r.ResponseReasoningItem(type="reasoning", id="rs_1", summary=[]))
    assert (await ask([*thought, *responses("Hi")])).entry.replay is None


async def test_two_messages_are_two_paragraphs_and_keep_their_phases(ask, server):
    remark = response_message("Let me see.", phase="commentary")
    first = await ask([*remark, *response_message("Sunny", phase="final_answer"), response_end()])
    assert first.text == "Let me see.\n\nSunny"
    await ask(responses("Rain"), QUESTION, first.entry, QUESTION)
    assert [item["phase"] for item in server.body["input"][1:3]] == ["commentary", "final_answer"]


async def test_a_refusal_in_words_is_the_answer(ask):
    deltas = response_deltas(r.ResponseRefusalDeltaEvent, "refusal", "I can't.", content_index=0)
    assert (await ask([*deltas, response_end()])).text == "I can't."
