"""Takes the README's picture, on made-up chats. Run `python -m tests.web.screenshot`."""

import asyncio
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

from openclaw_store import Reasoning, Refused, ToolCall, ToolResult, Usage
from openclaw_store.clock import MINUTE
from openclaw_store.testing import Harness, MemoryChannel
from tests.today import set_to_today
from tests.web.browser import chromium
from tests.web.served import TOKEN, Served

PICTURE = Path(__file__).parents[2] / "docs/images/control-ui.png"
CONFIG = {
    "agents": {"defaults": {"model": "ollama/qwen3"}},
    "messages": {"queue": {"mode": "followup"}},
    "channels": {"slack": {"dmPolicy": "pairing", "allowFrom": ["tomas"]}},
}
USED = Usage(input=1840, output=212, cache_read=3100)
CHATS = [
    ("slack", "tomas", "Did last night's backup finish?", "Yes, at 03:12. It is 4.1 GB."),
    ("whatsapp", "jiwoo", "내일 서울 날씨 어때?", "맑고, 낮 기온은 3도예요."),
    ("discord", "marek", "What does WAL stand for?", "Write-ahead log."),
    ("telegram", "amara", "Remind me about the dentist", "I will, on Tuesday at 9."),
]
TRAINS = """Two trains get you there before lunch:

| Leaves | Arrives | Train | Fare |
|---|---|---|---|
| 06:44 | 10:49 | Railjet 71 | €19.90 |
| 07:44 | 11:49 | Railjet 73 | €24.90 |

I would take the **07:44**: it has a dining car, and you still make your table at one."""


async def find_trains(origin: str, destination: str) -> ToolResult:
    """Look up tomorrow's trains."""
    return ToolResult("RJ 71 06:44-10:49\nRJ 73 07:44-11:49", details={"cached": False, "ms": 182})


async def act_out(api):
    harness, model = api.harness, api.harness.model
    on = {channel.name: channel for channel in harness.channels}
    on["whatsapp"].faults.append(Refused("The 24-hour window for replies has closed."))
    await harness.person("noor", on=on["slack"]).says("Hello?")
    for channel, name, question, answer in CHATS:
        model.will(900, answer, USED)
        await harness.person(name, on=on[channel]).says(question)
        await harness.clock.advance(7 * MINUTE)
    for name, text in (("ines", "Saturday works for me"), ("amara", "I'll bring the rope")):
        await harness.person(name, group="-1001", on=on["telegram"]).says(
            text, subject="Climbing club"
        )
    call = ToolCall("1", "find_trains", '{"origin": "Prague", "destination": "Vienna"}')
    model.will(700, "Lunch with Ines in Vienna, at one.", USED)
    model.will(Reasoning("The timetable will say."), 600, call, USED)
    model.will(1800, TRAINS, USED)
    model.will(
        "Tomorrow is cold and clear, so pack:\n\n- a warm coat and gloves\n- your ", asyncio.Event()
    )
    for text in ("What's on tomorrow?", "Find me a morning train from Prague"):
        await api.post("messages", text=text)
        await harness.clock.advance(MINUTE)


@asynccontextmanager
async def sample():
    channels = [MemoryChannel(name) for name in ("telegram", "discord", "whatsapp", "slack")]
    with tempfile.TemporaryDirectory() as folder:
        harness = Harness(Path(folder, "sample.db"), CONFIG, channels=channels, tools=[find_trains])
        set_to_today(harness.clock, ago=30 * MINUTE)
        await harness.start()
        api = Served(harness)
        await api.open()
        await act_out(api)
        yield api
        await api.close()


async def open_mid_answer(api, page):
    async with page.expect_response("**/api/events*"):
        await page.goto(f"{api.url}/#token={TOKEN}")
    for text in ("What should I pack?", "And book the 07:44, please"):
        await api.post("messages", text=text)
    await page.locator(".inspector").get_by_text("followup").wait_for()
    await page.locator(".sessions [aria-current]").get_by_text("1 queued").wait_for()


async def main():
    async with sample() as api, chromium() as browser:
        page = await browser.new_page(viewport={"width": 1280, "height": 838})
        await open_mid_answer(api, page)
        await page.screenshot(path=PICTURE, animations="disabled")


if __name__ == "__main__":
    asyncio.run(main())
