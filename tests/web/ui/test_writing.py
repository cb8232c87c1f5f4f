"""The composer: whom its text reaches, how often, and what is said of its delivery."""

import asyncio
import base64

from playwright.async_api import expect

from openclaw_store import Refused, RetryLater, Route
from openclaw_store.clock import MINUTE
from tests.web.browser import BROWSER, box, button, chat_of, enter, go, write
from tests.web.served import tokens

pytestmark = BROWSER

PIXEL = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAUwAOw==")


def recipient(page):
    return page.get_by_label("Recipient").locator("option:checked")


def text_file(name):
    return {"name": name, "mimeType": "text/plain", "buffer": name.encode()}


async def test_a_reply_is_pending_or_failed_with_its_reason_until_it_is_sent(page, api):
    await (ann := api.harness.person("ann")).says("hi")
    await enter(page, api, at=chat_of("ann"))
    mine = page.locator(".staff .meta")
    api.harness.channel.faults.append(RetryLater("the platform is down"))
    await write(page, "one")
    await expect(mine).to_contain_text("pendingthe platform is down")
    await api.harness.clock.advance(MINUTE)
    await expect(mine).to_contain_text("sent")
    api.harness.channel.faults.append(Refused("blocked by the user"))
    await write(page, "two")
    await expect(mine.last).to_contain_text("failedblocked by the user")
    await expect(mine.last).not_to_contain_text("sent")
    await button(mine.last, "Retry").click()
    await expect(mine.last).to_contain_text("sent")
    assert ann.replies == ["re: hi", "one", "two"]


async def test_a_link_to_a_chat_beyond_the_list_writes_to_that_person_however_slowly_it_loads(
    page, api
):
    await (ann := api.harness.person("ann")).says("hi")
    await api.harness.clock.advance(1)
    for number in range(55):
        await api.harness.person(f"p{number}").says("hi")
    await enter(page, api)
    await expect(box(page)).to_be_visible()
    loaded = asyncio.Event()

    async def slowly(route):
        await loaded.wait()
        await route.continue_()

    await page.route("**/api/session?*", slowly)
    await go(page, chat_of("ann"))
    await expect(box(page)).to_be_hidden()
    await expect(page.locator(".title")).not_to_contain_text("Your chat")
    loaded.set()
    await expect(page.locator(".title h1")).to_have_text("Ann")
    await expect(recipient(page)).to_have_text("Reply to Ann on memory, as the bot")
    await write(page, "for Ann")
    await expect(page.locator(".staff")).to_contain_text("sent")
    assert ann.replies == ["re: hi", "for Ann"]


async def test_a_chat_that_only_the_bot_has_spoken_in_is_written_to_and_an_unknown_one_is_not(
    page, api
):
    await api.harness.gateway.deliver("Your order is ready", Route("memory", "default", "bo"))
    await enter(page, api, at=chat_of("bo"))
    await write(page, "Come by five")
    await expect(page.locator(".staff").last).to_contain_text("sent")
    assert api.harness.person("bo").replies == ["Your order is ready", "Come by five"]
    await go(page, chat_of("nobody"))
    await expect(page.locator(".title")).to_contain_text("no session")
    await expect(box(page)).to_be_hidden()


async def test_a_website_visitor_is_replied_to_on_the_sites_account(page, serve):
    api = await serve({"gateway": tokens(shop="chat")})
    key = (await api.holding("shop").post("messages", text="hi", sender="v1")).json()["sessionKey"]
    await enter(page, api, at=f"chats?session={key}")
    await write(page, "A person here")
    sent = "SELECT account, conversation FROM v_outbox WHERE text = 'A person here'"
    assert api.harness.sql(sent) == [("shop", "v1")]


async def test_in_a_shared_session_the_recipient_holds_while_someone_else_writes(page, serve):
    api = await serve({"session": {"dmScope": "main"}})
    ann, bo = map(api.harness.person, ("ann", "bo"))
    await ann.says("hi")
    await api.post("takeover", sessionKey="agent:main:main")
    await enter(page, api, at="chats?session=agent:main:main")
    await expect(recipient(page)).to_contain_text("Ann")
    await box(page).fill("for Ann")
    await bo.says("me too")
    await expect(page.get_by_label("Recipient")).to_contain_text("Bo")
    await write(page, "for Ann")
    await expect(page.locator(".staff")).to_contain_text("sent")
    assert (ann.replies, bo.replies) == (["re: hi", "for Ann"], [])


async def test_a_send_whose_answer_is_lost_goes_once_though_the_page_is_left(page, api):
    async def lose_the_answer(route):
        await route.fetch()
        await route.abort()

    await (ann := api.harness.person("ann")).says("hi")
    await enter(page, api, at=chat_of("ann"))
    await page.route("**/api/deliveries*", lose_the_answer, times=1)
    await box(page).fill("only once")
    await page.keyboard.press("Enter")
    await expect(page.locator("#toast")).to_contain_text("does not answer")
    await go(page, "usage")
    await page.reload()
    await go(page, chat_of("ann"))
    await expect(box(page)).to_have_value("only once")
    await box(page).press("Enter")
    await expect(page.locator("#toast")).to_contain_text("sent already")
    await write(page, "only once")  # Now it is meant again.
    await api.harness.clock.advance()
    assert ann.replies == ["re: hi", "only once", "only once"]


async def test_a_draft_stays_with_its_chat_through_a_reload_until_signing_out(page, api):
    for name in ("ann", "bo"):
        await api.harness.person(name).says("hi")
    await enter(page, api)
    await box(page).fill("for the agent")
    for name in ("ann", "bo"):
        await go(page, chat_of(name))
        await expect(recipient(page)).to_contain_text(name.title())
        await expect(box(page)).to_have_value("")
        await box(page).fill(f"for {name}")
    await page.reload()
    await expect(box(page)).to_have_value("for bo")
    for address, text in ((chat_of("ann"), "for ann"), ("chats", "for the agent")):
        await go(page, address)
        await expect(box(page)).to_have_value(text)
    await button(page, "Sign out").click()
    await expect(page.get_by_label("Token")).to_be_visible()
    assert await page.evaluate("localStorage.length") == 0


async def test_files_are_added_to_removed_and_kept_through_a_reload(page, api):
    await enter(page, api)
    picker, attached = page.locator("[type=file]"), page.get_by_label("Attached").locator("li")
    await picker.set_input_files([text_file("a.txt"), text_file("b.txt")])
    await picker.set_input_files(text_file("c.txt"))
    await expect(attached).to_have_count(3)
    await button(page, "Remove b.txt").click()
    await page.reload()
    await expect(attached).to_have_text(["a.txt×", "c.txt×"])
    await write(page, "read these")
    await expect(page.locator(".files button")).to_have_text(["a.txt", "c.txt"])
    await expect(page.locator(".bubble")).to_have_text("read these")
    await expect(attached).to_have_count(0)


async def test_a_message_of_only_files_shows_them_and_no_path(page, api):
    await enter(page, api)
    picture = {"name": "dot.gif", "mimeType": "image/gif", "buffer": PIXEL}
    api.harness.model.will("A dot.", hold := asyncio.Event())
    await page.locator("[type=file]").set_input_files([picture, text_file("notes.txt")])
    await button(page, "Send").click()
    await expect(page.locator(".files img")).to_have_js_property("naturalWidth", 1)
    await expect(page.locator(".files button")).to_have_text(["dot.gif", "notes.txt"])
    await page.locator("[type=file]").set_input_files([picture, text_file("waiting.txt")])
    await button(page, "Send").click()
    await expect(page.locator(".untaken")).to_contain_text("waiting.txt")
    await expect(page.locator(".untaken img")).to_have_js_property("naturalWidth", 1)
    await expect(page.locator("main")).not_to_contain_text(api.harness.database.parent.name)
    hold.set()
