"""A session's log, and finding one's way to it."""

import asyncio

from playwright.async_api import expect

from openclaw_store import RunError, ToolCall
from tests.web.browser import BROWSER, button, chat_of, enter, go, region

pytestmark = BROWSER

ANSWER = """2*3*4 and snake_case_name, **bold** and `a*b`

3. three
   - inner
     - innermost
7. seven

| a | b |
|---|---|
| 1 | 2 | extra |"""


async def chatter(api, texts):
    for text in texts:
        await api.harness.person("ann").says(str(text))
        await api.harness.clock.advance(1000)


async def test_an_answer_is_formatted_as_written_and_peoples_text_not_at_all(page, api):
    api.harness.model.will(ANSWER)
    await api.harness.person("ann").says("**not bold**")
    await api.post(
        "deliveries", text="*word* for word", to={"channel": "memory", "conversation": "ann"}
    )
    await enter(page, api, at=chat_of("ann"))
    answer = page.locator(".prose").first
    await expect(answer.locator("> p")).to_have_text("2*3*4 and snake_case_name, bold and a*b")
    await expect(answer.locator("ol > li > ul > li > ul > li")).to_have_text("innermost")
    await expect(answer.locator("ol > li").last).to_have_attribute("value", "7")
    await expect(answer.locator("td")).to_have_text(["1", "2", "extra"])
    await expect(page.locator(".bubble")).to_have_text("**not bold**")
    await expect(page.locator(".staff .prose")).to_have_text("*word* for word")


async def test_a_chat_opened_or_reloaded_in_mid_answer_shows_all_of_it(page, api):
    api.harness.model.will(
        "The **start**, ", more := asyncio.Event(), "the middle", asyncio.Event()
    )
    await api.harness.person("ann").says("hi")
    await enter(page, api, at=chat_of("ann"))
    await expect(page.locator(".draft")).to_have_text("The start,")
    more.set()
    await expect(page.locator(".draft")).to_have_text("The start, the middle")
    await page.reload()
    await expect(page.locator(".draft")).to_have_text("The start, the middle")


async def test_the_place_is_kept_while_many_messages_arrive_and_earlier_ones_load(page, api):
    await chatter(api, (f"old {n}" for n in range(60)))
    await enter(page, api, at=chat_of("ann"))
    log = page.get_by_role("log")
    await expect(log.get_by_text("re: old 59")).to_be_in_viewport()
    read = log.get_by_text("old 36", exact=True)
    await log.evaluate("(node) => (node.scrollTop = 0)")
    place = (await read.bounding_box())["y"]
    await button(page, "Show earlier").click()
    await expect(log.get_by_text("re: old 10")).to_be_attached()
    await chatter(api, (f"new {n}" for n in range(60)))
    await expect(log.get_by_text("re: new 59")).to_be_attached()
    assert abs((await read.bounding_box())["y"] - place) < 2
    await button(page, "Go to the latest").click()
    await chatter(api, ["the last"])
    await expect(log.get_by_text("re: the last")).to_be_in_viewport()


async def test_an_unfolded_call_stays_open_when_its_result_comes(page, serve):
    done = asyncio.Event()

    async def look_up(order: int) -> str:
        await done.wait()
        return "shipped"

    api = await serve(tools=[look_up])
    api.harness.model.will(ToolCall("1", "look_up", '{"order": 9007199254740993}'))
    await api.harness.person("ann").says("where is it?")
    await enter(page, api, at=chat_of("ann"))
    await page.get_by_text("look_up", exact=True).click()
    done.set()
    await expect(page.locator(".fold pre").last).to_have_text("shipped")
    await expect(page.locator(".fold pre").first).to_be_visible()
    await expect(page.locator(".fold pre").first).to_contain_text("9007199254740993")


async def test_a_search_hit_deep_in_a_session_is_highlighted_without_reading_what_follows(
    page, api
):
    await chatter(api, [*range(60), "the needle", *range(200)])
    await enter(page, api, at="search")
    await page.get_by_label("Words").fill("needle")
    await page.keyboard.press("Enter")
    await page.locator("mark").last.click()
    await expect(page.locator(".sought")).to_be_in_viewport()
    await expect(page.locator(".sought")).to_contain_text("the needleAnn")
    turns = page.locator(".turn")
    assert await turns.count() <= 100
    await chatter(api, ["the last"])
    await button(page, "Show later").click()
    await expect(turns).to_have_count(150)
    await expect(page.locator(".sought")).to_have_count(1)
    await button(page, "Go to the latest").click()
    await expect(page.get_by_role("log").get_by_text("re: the last")).to_be_in_viewport()


async def test_a_person_is_found_by_name_among_300_sessions(page, api):
    person = api.harness.person("4711")
    await person.says("hola", sender={"id": "4711", "name": "José Núñez"})
    await api.harness.clock.advance(1)
    others = (api.harness.person(f"p{n}").message("/whoami") for n in range(299))
    await asyncio.gather(*map(api.harness.gateway.receive, others))
    await enter(page, api)
    listed = page.get_by_label("Sessions", exact=True).locator("li")
    await expect(listed).to_have_count(50)
    await page.get_by_label("Find a chat").fill("jose nunez")
    await expect(listed).to_have_count(1)
    await listed.click()
    await expect(page.locator(".title h1")).to_have_text("José Núñez")


async def test_a_retried_message_is_shown_once_and_the_model_sees_it_once(page, api):
    api.harness.model.will(RunError("auth", "the key is wrong"))
    await (ann := api.harness.person("ann")).says("a question")
    await api.harness.clock.advance(1000)
    await enter(page, api, at="attention")
    await button(region(page, "Failed messages"), "Retry").dblclick()
    await expect(region(page, "Failed messages")).to_be_hidden()
    await go(page, chat_of("ann"))
    await expect(page.locator(".prose").last).to_have_text("re: a question")
    await expect(page.locator(".bubble")).to_have_text(["a question"])
    await expect(page.locator(".aside")).to_have_count(1)
    await expect(page.locator(".divider")).to_have_text("Message 1 gets another turn")
    await expect(button(page.locator(".person"), "Trace #1")).to_be_visible()
    assert api.harness.model.prompts[-1] == ["a question"]
    assert len(ann.replies) == 2


async def test_an_erased_persons_message_is_traced_as_erased(page, api):
    await api.harness.person("ann").says("forget me")
    await api.harness.gateway.controls.erase(sender="memory:ann")
    await enter(page, api, at="search")
    await page.get_by_label("Words").fill("#1")
    await page.keyboard.press("Enter")
    trace = page.get_by_role("dialog")
    await expect(trace.locator(".meta")).to_contain_text("Erased")
    for word in ("owner", "You", "Ann"):
        await expect(trace).not_to_contain_text(word)
