import asyncio

from openclaw_store.runtime import feed


def texts(events, name, column="text"):
    return [data[column] for each, data in events if each == name]


async def test_an_answer_streams_before_its_entry_and_its_reply(api):
    api.harness.model.will("Hel", "lo")
    async with api.stream("events") as events:
        await events.until("ready")
        await api.post("messages", text="hi")
        seen = await events.until("reply")
    said = [(name, data.get("text", data.get("content"))) for name, data in seen]
    assert [each for each in said if each[1]] == [
        ("message", "hi"),
        ("entry", "hi"),
        ("delta", "Hel"),
        ("delta", "lo"),
        ("entry", "Hello"),
        ("reply", "Hello"),
    ]
    assert texts(seen, "transition", "to_state") == ["running", "idle"]


async def test_a_stream_broken_off_again_and_again_has_no_gap_and_no_repeat(api):
    async def write(name):
        for number in range(20):
            await api.harness.person(name).says(f"{name} {number}")

    seen, cursor = [], "0-0-0-0"
    writers = asyncio.gather(*map(write, ("ann", "bo", "cy")))
    while len(texts(seen, "reply")) < 60:
        async with api.stream("events", {"Last-Event-ID": cursor}) as events:
            for _ in range(6):
                seen += await events.until("reply")
            cursor = events.cursor
    await writers
    async with api.stream("events", after=cursor) as events:
        seen += await events.until("ready")
    views = {
        "message": "messages",
        "entry": "transcript",
        "transition": "transitions",
        "reply": "outbox",
    }
    for name, view in views.items():
        assert texts(seen, name, "id") == api.harness.sql(f"SELECT id FROM v_{view} ORDER BY id")


async def test_replies_resume_across_a_crash_and_keep_to_their_chat(api):
    await api.post("messages", text="before")
    async with api.stream("replies", conversation="main") as events:
        await events.until("ready")
        await api.post("messages", text="hers", sender="ann")
        await api.harness.person("main").says("another platform's")
        await api.post("messages", text="one")
        assert texts(await events.until("reply"), "reply") == ["re: one"]
    await api.close()
    await api.reopen()
    await api.post("messages", text="two")
    async with api.stream("replies", conversation="main", after=events.cursor) as events:
        assert texts(await events.until("ready"), "reply") == ["re: two"]


async def test_one_sessions_stream_holds_nothing_of_another(api):
    async with api.stream("events", sessionKey="agent:main:main") as events:
        await events.until("ready")
        await api.harness.person("ann").says("private")
        await api.post("messages", text="mine")
        seen = await events.until("reply")
    assert {data["session_key"] for _, data in seen} == {"agent:main:main"}


async def test_a_listener_that_falls_behind_is_let_go_and_misses_no_row(api, monkeypatch):
    monkeypatch.setattr(feed, "MAX_BACKLOG", 1)
    async with api.stream("replies") as events:
        await events.until("ready")
        await api.post("messages", text="hi")
        seen = await events.until()
    async with api.stream("replies", after=events.cursor) as events:
        assert texts([*seen, *await events.until("ready")], "reply") == ["re: hi"]


async def test_a_listener_that_leaves_in_mid_stream_is_no_error(api, caplog):
    for number in range(40):
        await api.post("messages", text=f"message {number}")
    for _ in range(10):
        async with api.stream("events", after="0-0-0-0") as events:
            await events.until("message")
    await api.close()
    assert caplog.text == ""
