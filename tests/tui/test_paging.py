"""However rows arrive and are let go, what is held has no gap."""

from openclaw_service.tui import items, session
from openclaw_service.tui.link import Link


async def test_a_burst_and_a_long_watch_leave_no_gap(harness, database, monkeypatch):
    monkeypatch.setattr(session, "ROWS_KEPT", 60)
    ada = harness.person("ada")
    held = session.Session(Link(database, None), "agent:main:memory:direct:ada")
    everything = []
    for burst in (2, 30, 20):
        for _ in range(burst):
            await ada.says(text := f"m{len(everything)}")
            await harness.clock.advance(1000)
            everything += [text, f"re: {text}"]
        await held.read_latest(forget_earliest=True)
        shown = [item.text for item in items.said(held)]
        assert shown == everything[-len(shown) :]
    assert len(shown) == 60

    while held.complete_from:
        await held.read_earlier()
    assert [item.text for item in items.said(held)] == everything
