import asyncio

from playwright.async_api import expect

from openclaw_store import ToolCall, ToolResult, Usage
from tests.web.browser import BROWSER, button, enter, write
from tests.web.served import TOKEN

pytestmark = BROWSER

MARKUP = '<img src="/x" onerror="document.title=1"><script>document.title=1</script>'


async def test_signing_in_takes_the_right_token_and_signing_out_forgets_it(page, api):
    await api.harness.person("ann").says("a secret")
    await page.goto(api.url)
    await page.get_by_label("Token").fill("guess")
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("not this gateway's token")).to_be_visible()
    await page.get_by_label("Token").fill(TOKEN)
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("a secret")).to_be_visible()
    await button(page, "Sign out").click()
    await expect(page.get_by_label("Token")).to_be_visible()


async def test_a_chat_streams_queues_stops_and_shows_its_tools_and_trace(page, serve):
    async def weather() -> ToolResult:
        return ToolResult("sunny", details={"station": "LKPR"})

    api = await serve({"messages": {"queue": {"mode": "followup"}}}, tools=[weather])
    api.harness.model.will(ToolCall("1", "weather"))
    api.harness.model.will("It is ", release := asyncio.Event(), "**sunny**.")
    await enter(page, api)
    assert TOKEN not in page.url
    log, details = page.get_by_role("log"), page.get_by_label("Details")
    await write(page, "weather?")
    await expect(log.locator(".draft")).to_have_text("It is")
    await write(page, "never mind")
    await expect(details).to_contain_text("never mind")
    await button(details, "Cancel").click()
    await expect(log).to_contain_text("cancelled")
    release.set()
    await expect(log.locator(".prose")).to_have_text(["It is sunny."])
    await expect(details).to_contain_text("run completed")
    await log.get_by_text("weather", exact=True).click()
    await expect(log.get_by_text("LKPR")).to_be_visible()
    await button(log, "Trace #1").click()
    await expect(page.get_by_role("dialog")).to_contain_text("Answered, and the reply was sent")
    await page.keyboard.press("Escape")
    api.harness.model.hold()
    await write(page, "a long job")
    await button(page, "Stop").click()
    await expect(page.locator(".title")).to_contain_text("idle")
    await write(page, "/status")
    await expect(log.locator(".aside").last).to_contain_text("agent:main:main")


async def test_what_people_and_models_write_stays_text(page, api):
    answer = f"{MARKUP} ![cat]({api.url}/cat.png) [run](javascript:document.title=1)"
    api.harness.model.will(answer)
    await api.harness.person(MARKUP).says(MARKUP)
    await enter(page, api)
    await page.get_by_label("Sessions", exact=True).locator("li a").click()
    await expect(page.locator(".bubble")).to_have_text(MARKUP)
    await expect(page.locator(".prose")).to_have_text(
        f"{MARKUP} cat [run](javascript:document.title=1)"
    )
    await expect(page.locator("main img, main script, main [href^=javascript]")).to_have_count(0)


async def test_the_page_catches_up_after_a_crash_and_keeps_what_was_typed(page, api):
    api.harness.model.will("half an ans", asyncio.Event())
    await enter(page, api)
    await write(page, "before")
    await expect(page.locator(".draft")).to_have_text("half an ans")
    await api.close()
    await expect(page.locator("#health")).to_have_text("Reconnecting")
    await page.get_by_role("textbox", name="Message").fill("meanwhile")
    await page.keyboard.press("Enter")
    await expect(page.locator("#toast")).to_contain_text("does not answer")
    await api.reopen()
    await expect(page.locator(".prose")).to_have_text(["re: before"])
    await page.keyboard.press("Enter")
    await expect(page.locator(".prose")).to_have_text(["re: before", "re: meanwhile"])


async def test_on_a_phone_a_search_leads_to_an_old_entry_and_no_page_overflows(page, api):
    api.harness.model.will("x" * 300, Usage(input=1200, output=34))
    for text in ("the needle", *map(str, range(60))):
        await api.harness.person("ann").says(text)
    await page.set_viewport_size({"width": 360, "height": 640})
    await enter(page, api)

    async def visit(name):
        widths = await page.evaluate(
            "[...document.querySelectorAll('html, main, .log')].map((n) => n.scrollWidth)"
        )
        assert max(widths) == 360
        await page.get_by_role("link", name=name, exact=True).click()

    await visit("Search")
    await page.get_by_label("Words").fill("needle")
    await page.keyboard.press("Enter")
    await page.locator("mark").click()
    await expect(page.get_by_role("log").get_by_text("the needle")).to_be_in_viewport()
    await visit("Usage")
    await expect(page.locator(".figures")).to_contain_text("1.23K")
    await visit("SQL")
    await page.get_by_label("Query").fill("SELECT count(*), max(reply) FROM v_exchanges")
    await page.keyboard.press("Control+Enter")
    await expect(page.get_by_role("cell").first).to_have_text("61")
    for name in ("Attention", "Schedules", "People", "Audit", "Chats"):
        await visit(name)
