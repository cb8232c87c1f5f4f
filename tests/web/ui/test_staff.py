"""Approvals, takeover, schedules, choices, blocking, traces and roles."""

from playwright.async_api import expect

from openclaw_store import Refused, RunError, ToolCall, Traits, tool
from openclaw_store.clock import MINUTE
from openclaw_store.testing import MemoryChannel
from tests.waiting.calls import call, seen_by_model
from tests.web.browser import BROWSER, box, button, chat_of, enter, go, region, write
from tests.web.served import token_of, tokens

pytestmark = BROWSER

TEAM = {"gateway": tokens(otto="operator", rita="read", shop="chat")}


async def shop(serve, config=TEAM):
    """Ann and Bo have each asked for a refund."""
    refunds = []

    async def refund(order: int, note: str = "") -> str:
        refunds.append(order)
        return "Refunded."

    api = await serve(config, tools=[tool(refund, approval=True)])
    for name, arguments in (
        ("ann", '{"order": 1}'),
        ("bo", '{"order": 9007199254740993, "note": "<b>a\u202eb</b>"}'),
    ):
        api.harness.model.will(ToolCall("1", "refund", arguments))
        await api.harness.person(name).says("refund me")
    return api, refunds


async def test_approvals_come_first_with_their_exact_arguments(page, serve):
    api, refunds = await shop(serve)
    await enter(page, api, token_of("otto"), at="attention")
    await expect(page.locator("section:visible h2").first).to_have_text("Approvals")
    await expect(page.locator(".approval pre").first).to_have_text(
        r'{"order": 9007199254740993, "note": "<b>a\u202eb</b>"}'
    )
    await button(page, "Approve").dblclick()
    await expect(page.locator(".approval")).to_have_count(1)
    await go(page, chat_of("ann"))
    await expect(page.locator(".log .fold .pill")).to_have_text("needed approval")
    await page.locator(".notes").get_by_label("Reason").fill("too late")
    await button(page, "Deny").click()
    await expect(page.locator(".approval")).to_have_count(0)
    await api.harness.clock.advance()
    assert refunds == [9007199254740993]
    assert api.harness.sql("SELECT status, decided_by, reason FROM v_approvals") == [
        ("denied", "otto", "too late"),
        ("approved", "otto", None),
    ]


async def test_staff_answer_a_handoff_and_release_the_chat(page, serve):
    api = await serve(TEAM | {"tools": {"handoff": {"enabled": True}}})
    api.harness.model.will(call("handoff", reason="wants a manager"))
    api.harness.model.will("Someone will come.")
    await (ann := api.harness.person("ann")).says("a human, please")
    await enter(page, api, token_of("otto"), at="attention")
    await expect(region(page, "Chats with staff")).to_contain_text("Annwants a manager")
    await page.get_by_role("link", name="Open", exact=True).click()
    await button(page, "Take over").click()
    await expect(page.locator(".notes")).to_contain_text("otto has taken over")
    await ann.says("hello?")
    await expect(page.locator(".bubble")).to_have_text(["a human, please", "hello?"])
    await write(page, "Otto here")
    await expect(page.locator(".staff")).to_contain_text("Written by otto")
    await button(page, "Release").click()
    await expect(page.locator(".notes li")).to_have_count(0)
    await expect(page.locator(".bubble")).to_have_text(["a human, please", "hello?"])
    assert ann.replies == ["Someone will come.", "Otto here"]


async def test_a_schedule_is_refused_by_name_added_fired_and_cancelled(page, api):
    await (ann := api.harness.person("ann")).says("hi")
    await enter(page, api, at="schedules")
    await page.get_by_text("Add a schedule").click()
    await page.get_by_label("Text").fill("Drink water")
    await page.get_by_label("Chat", exact=True).select_option(label="Ann (memory ann)")
    await page.get_by_label("What to do").select_option("text")
    await page.get_by_label("Repeat").select_option("cron")
    await page.get_by_label("Cron line", exact=True).fill("every day")
    await button(page, "Add").click()
    await expect(page.locator("form .error")).to_contain_text("cron")
    await page.get_by_label("Repeat").select_option("everyMs")
    await page.get_by_label("Minutes apart").fill("30")
    await button(page, "Add").dblclick()
    listed = region(page, "Schedules").locator("li")
    await expect(listed).to_contain_text(["every 30 min"])
    await api.harness.clock.advance(30 * MINUTE)
    await button(listed, "Cancel").click()
    await expect(listed).to_have_count(0)
    assert ann.replies == ["re: hi", "Drink water"]


async def test_choices_are_shown_and_in_a_local_chat_can_be_pressed(page, serve):
    api = await serve(channels=[MemoryChannel(traits=Traits(max_choices=3, choice_label_limit=20))])
    await api.post("messages", text="hi")
    for channel, conversation in (("local", "main"), ("memory", "ann")):
        to = {"channel": channel, "conversation": conversation}
        await api.post("deliveries", text="Which?", to=to, choices=["Tea", "/new"])
    await enter(page, api, at=chat_of("ann"))
    await expect(page.locator(".choices .chip")).to_have_text(["Tea", "/new"])
    await go(page, "chats")
    await button(page.locator(".choices"), "/new").dblclick()
    await expect(page.locator(".prose").last).to_have_text("re: /new")
    await expect(page.locator(".bubble")).to_have_text(["hi", "/new"])


async def test_what_the_message_tool_said_is_called_sent_and_the_private_text_is_not(page, serve):
    api = await serve({"messages": {"groupChat": {"visibleReplies": "message_tool"}}})
    api.harness.model.will(call("message", action="send", text="Which day?", choices=["Monday"]))
    api.harness.model.will(1000, "A note to myself.")
    await api.harness.person("ann", group="g").says("hi", mentioned=True)
    await api.harness.clock.advance(MINUTE)
    await enter(page, api, at="chats?session=agent:main:memory:group:g")
    spoken, private = page.locator(".agent").first, page.locator(".agent").last
    await expect(spoken.locator(".prose, .chip")).to_have_text(["Which day?", "Monday"])
    await expect(spoken.locator(".meta")).to_contain_text("sent")
    await expect(private).to_contain_text("A note to myself.")
    await expect(private).not_to_contain_text("sent")


async def test_a_sender_is_blocked_in_their_chat_and_unblocked_among_people(page, api):
    await (ann := api.harness.person("ann")).says("spam")
    page.on("dialog", lambda question: question.accept())
    await enter(page, api, at=chat_of("ann"))
    await button(page, "Block").click()
    await expect(button(page, "Unblock")).to_be_visible()
    await ann.says("more spam")
    await go(page, "people")
    await button(region(page, "Blocked"), "Unblock").click()
    await expect(region(page, "Blocked").locator("li")).to_have_count(0)
    await ann.says("sorry")
    assert ann.replies == ["re: spam", "re: sorry"]


async def test_a_trace_shows_each_call_and_what_the_model_was_sent(page, serve):
    async def weather() -> str:
        return "sunny"

    api = await serve(tools=[weather])
    api.harness.model.will(RunError("overloaded", "try later", retryable=True))
    api.harness.model.will(call("weather"))
    await api.harness.person("ann").says("how is it outside?")
    await api.harness.clock.advance(MINUTE)
    await enter(page, api, at=chat_of("ann"))
    await button(page, "Trace").click()
    calls = page.get_by_role("dialog").locator(".calls > .fold")
    await expect(calls.locator(".pill")).to_have_text(["failed", "ok", "ok", "done"])
    await calls.nth(2).locator("summary").click()
    await expect(calls.nth(2).locator("pre").last).to_have_text("sunny")
    await expect(calls.nth(2)).to_contain_text(seen_by_model(api.harness).splitlines()[0])


async def test_a_role_gets_only_its_controls_also_when_it_changes(page, serve):
    api, _ = await shop(serve)
    api.harness.channel.faults.append(Refused("blocked"))
    await api.harness.person("ann").says("hello?")
    await api.post(
        "schedules", text="x", to={"channel": "memory", "conversation": "ann"}, cron="0 9 * * *"
    )
    await enter(page, api, token_of("rita"))
    for address, sign in {
        "attention": "Undelivered replies",
        "schedules": "0 9 * * *",
        "people": "Blocked",
        chat_of("ann"): "0 9 * * *",
    }.items():
        await go(page, address)
        await expect(page.locator("main").get_by_text(sign, exact=True)).to_be_visible()
        labels = await page.locator("main button:visible").all_inner_texts()
        assert [label for label in labels if not label.startswith("Trace")] == []
    await expect(box(page)).to_be_hidden()
    api.harness.reconfigure({"gateway": tokens(rita="operator")})
    api.site.end_revoked_streams()
    await expect(button(page, "Take over")).to_be_visible()
    await expect(page.get_by_role("link", name="Write")).to_have_count(0)


async def test_a_chat_token_is_told_why_it_cannot_sign_in(page, serve):
    api = await serve(TEAM)
    await page.goto(f"{api.url}/#token={token_of('shop')}")
    await expect(page.locator("#sign-in-error")).to_contain_text("role chat")
