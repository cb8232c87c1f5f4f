"""Attention, People, Usage and SQL."""

import asyncio

from playwright.async_api import expect

from openclaw_store import Refused, Route, RunError, Traits, Usage
from openclaw_store.testing import MemoryChannel
from tests.web.browser import BROWSER, button, enter, go, region

pytestmark = BROWSER

PAIRING = {"channels": {"memory": {"dmPolicy": "pairing", "allowFrom": ["ann"]}}}


def paired(api):
    return api.harness.sql("SELECT sender_id FROM v_pairings WHERE status = 'approved'")


async def click_twice(page, target, then):
    """A slow double click, by whose second half the page shows `then`."""
    await target.click()
    await then()
    await page.mouse.down(click_count=2)
    await page.mouse.up(click_count=2)


async def test_a_double_click_approves_or_revokes_one_person(page, serve):
    api = await serve(PAIRING)
    for name in ("bo", "cy"):
        await api.harness.person(name).says("knock")
        await api.harness.clock.advance(1)
    await enter(page, api, at="attention")
    requests = region(page, "Pairing requests").locator("li")
    await click_twice(page, button(page, "Approve"), lambda: expect(requests).to_have_count(1))
    await go(page, "people")
    await expect(button(page, "Revoke")).to_be_visible()
    assert paired(api) == ["bo"]
    await button(page, "Approve").press("Enter")
    await expect(button(page, "Approve")).to_be_hidden()
    people = region(page, "Pairing").locator("li")
    await click_twice(page, button(page, "Revoke"), lambda: expect(people).to_have_count(1))
    await go(page, "audit")
    await expect(page.locator(".change span")).to_have_text(["revoke", "pair", "pair"])
    assert paired(api) == ["cy"]


async def test_a_long_reply_is_retried_in_order_from_its_last_chunk(page, serve):
    api = await serve(channels=[MemoryChannel(traits=Traits(text_limit=100))])
    parts = [f"{word} " * 12 + "end" for word in ("first", "second", "third")]
    api.harness.model.will("\n\n".join(parts))
    api.harness.channel.faults.extend([Refused("no")] * 3)
    await (ann := api.harness.person("ann")).says("hi")
    await enter(page, api, at="attention")
    await button(region(page, "Undelivered replies"), "Retry").click()
    await expect(page.get_by_text("Nothing needs attention")).to_be_visible()
    assert ann.replies == parts


async def test_attention_has_everything_by_urgency_and_forgets_what_is_dismissed(page, serve):
    api = await serve({"messages": {"groupChat": {"historyLimit": 1}}})
    harness = api.harness
    harness.model.will(RunError("overloaded", "try later"))
    await harness.person("ann").says("a question")
    harness.channel.faults.extend([Refused("blocked")] * 60)
    for number in range(60):
        await harness.gateway.deliver(f"offer {number}", Route("memory", "default", f"p{number}"))
        await harness.person("bo", group="club").says("chatter")
    await harness.person("cy").says("an answer, so that the gateway is healthy again")
    await enter(page, api, at="attention")
    await expect(page.locator("#attention-count")).to_have_text("61")
    shown = page.locator("section:visible h2")
    await expect(shown).to_contain_text(["Undelivered replies", "Failed messages", "Channels"])
    await expect(region(page, "Dropped messages")).to_be_hidden()
    replies = region(page, "Undelivered replies")
    await button(replies, "Show more").click()
    await expect(replies.locator("li")).to_have_count(60)
    await button(replies, "Dismiss").click()
    await expect(replies.locator("li")).to_have_count(59)
    await button(replies, "Dismiss all").click()
    await expect(replies).to_be_hidden()
    await page.reload()
    await expect(page.locator("#attention-count")).to_have_text("1")


async def test_usage_has_every_row_with_its_figures_in_sight(page, api):
    api.harness.model.script = lambda request: ["ok", Usage(input=12345, output=67)]
    messages = (api.harness.person(f"p{n}").message("hi") for n in range(25))
    await asyncio.gather(*map(api.harness.gateway.receive, messages))
    await api.harness.clock.advance()
    await enter(page, api, at="usage")
    for by in ("session", "sender"):
        await expect(region(page, f"By {by}").locator("tbody tr")).to_have_count(25)
        await expect(region(page, f"By {by}").locator("td").nth(2)).to_have_text("12,345")
    await expect(region(page, "By sender")).to_contain_text("P24 memory:p24")
    await expect(region(page, "By day").locator("td").nth(2)).to_have_text("308,625")


async def test_sql_shows_exact_numbers_and_after_an_error_only_the_error(page, api):
    async def run(query):
        await page.get_by_label("Query").fill(query)
        await page.keyboard.press("Control+Enter")

    await enter(page, api, at="sql")
    await run("SELECT 9007199254740993, -9223372036854775807, 0, 2.0, NULL")
    cells = ["9007199254740993", "-9223372036854775807", "0", "2.0", "NULL"]
    await expect(page.get_by_role("cell")).to_have_text(cells)
    await run("SELECT nothing_like_it")
    await expect(page.get_by_role("status")).to_have_text(
        "The query failed: no such column: nothing_like_it"
    )
    await expect(page.get_by_role("table")).to_have_count(0)
