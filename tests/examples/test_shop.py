"""The shop's how-to, followed with the files that it shows, between a fake Telegram and a model."""

import json
import re
from pathlib import Path

from openclaw_service.channels import build_channels
from openclaw_service.channels.contract import until
from openclaw_service.plugins import load_parts
from openclaw_store import Gateway, ToolCall, load_config
from openclaw_store.clock import HOUR
from openclaw_store.testing import Harness, ManualClock, ScriptedModel
from tests.channels.fake_telegram import ADA, TOKEN, FakeTelegram

PAGE = (Path(__file__).parents[2] / "docs" / "shop.md").read_text()
SHOWN = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE, re.S))
EVE = {"id": 42, "is_bot": False, "first_name": "Eve"}


async def test_a_refund_waits_overnight_and_across_a_crash_for_the_owners_press(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    model = ScriptedModel(clock := ManualClock())
    model.will(ToolCall("c1", "refund", json.dumps({"order": 1042, "euros": 12})))
    model.will("I have asked the owner.")
    model.will("Your 12 euros are on their way.")

    async with FakeTelegram() as telegram:
        Path("shop.py").write_text(SHOWN["python"])
        ours = SHOWN["json5"].replace("123456789", str(ADA["id"]))
        Path("shop.json5").write_text(
            ours.replace("dmPolicy", f'apiRoot: "{telegram.root}", dmPolicy')
        )
        config = load_config(Path("shop.json5"), tmp_path, {"TELEGRAM_BOT_TOKEN": TOKEN}).config

        def serve():
            parts = load_parts("shop:parts", config) | {"channels": build_channels(config)}
            return Gateway("shop.db", config=config, model=model, clock=clock, **parts)

        sql = Harness(tmp_path / "shop.db").sql

        async def sent(count):
            await until(lambda: sql("SELECT status FROM v_outbox") == ["sent"] * count)

        async with serve() as gateway:
            await telegram.say("/start")
            complaint = {"from": EVE, "chat": {"id": 42, "type": "private"}, "text": "Refund me"}
            telegram.offer(message=telegram.message(**complaint))
            await sent(3)
            await gateway.crash()
        [request] = [shown for shown in telegram.shown if shown.buttons]
        assert request.text == SHOWN["text"].strip()
        assert not Path("refunds.txt").exists()

        await clock.advance(14 * HOUR)
        async with serve():
            for _ in range(2):
                await telegram.press(request, request.buttons[0])
            await sent(6)

    assert Path("refunds.txt").read_text() == "1042 12.0 42\n"
    assert sql("SELECT text FROM v_outbox WHERE conversation = '42'")[-1].startswith(
        "Your 12 euros"
    )
    assert sql(SHOWN["sql"])[0][2:4] == ("approved", f"telegram:{ADA['id']}")
