import json

from openclaw_service.importing.files import zstd
from openclaw_store.reading import Reader
from tests.importing.folders import BEGINNING, MAIN, Log

SESSIONS = "agents/main/sessions"
SUMMARY = "[Summary of the earlier conversation, for context]\n"


def counts(report):
    return {reason: skipped.count for reason, skipped in report.skipped.items()}


async def test_the_next_message_goes_on_from_the_old_turns(move, store):
    long = "längé " * 5000
    (log := Log()).turn(long, "1")
    log.user("weather?", "1")
    log.call("web_search", "rain", details={"apiKey": "hunter2hunter2", "status": 200})
    log.assistant("It rains.")
    store(MAIN, log)

    report = await move.run()

    assert (report.entries, report.skipped) == (6, {})
    assert move.sql("SELECT count(*) FROM v_outbox") == [0]
    [(reasoning, calls)] = move.sql("SELECT reasoning, tool_calls FROM v_transcript WHERE id = 4")
    assert reasoning == "hmm"
    assert json.loads(calls) == [
        {"id": "c1", "name": "web_search", "arguments": '{"city": "Zürich"}'}
    ]
    assert move.sql("SELECT call_id, details FROM v_transcript WHERE role = 'tool'") == [
        ("c1", '{"apiKey":"[redacted]","status":200}')
    ]
    assert move.sql("SELECT sender_id, created_at FROM v_transcript WHERE id = 1") == [
        ("1", "2023-11-14T22:13:20.000Z")
    ]
    assert move.sql("SELECT day, model, calls, input_tokens, cost FROM v_usage") == [
        ("2023-11-14", "acme/large", 3, 300, 0.75)
    ]
    assert await move.remembered("1") == [long, f"on {long}", "weather?", "", "rain", "It rains."]


async def test_turns_before_a_reset_or_a_summary_are_kept_but_not_sent(move, store):
    (log := Log()).turn("forgotten")
    log.add("reset", reason="new")
    log.turn("first")
    kept = log.turn("second")
    log.add("compaction", summary="outdated", firstKeptEntryId=kept)
    log.turn("third")
    log.add("compaction", summary="about the first", firstKeptEntryId=kept)
    store(MAIN, log)

    await move.run()

    assert len(move.texts) == 10
    assert move.sql("SELECT count(DISTINCT session_id) FROM v_transcript") == [2]
    summary = SUMMARY + "about the first"
    assert await move.remembered("1") == [summary, "second", "on second", "third", "on third"]


async def test_a_conversation_that_was_just_reset_starts_empty(move, store):
    (log := Log()).turn("old")
    log.add("compaction", summary="all of it", firstKeptEntryId="gone")
    log.add("reset", reason="new")
    store(MAIN, log)
    await move.run()
    assert move.texts == ["old", "on old", "all of it"]
    assert await move.remembered("1") == []


async def test_only_the_branch_that_went_on_is_remembered(move, store):
    (log := Log()).turn("root")
    fork = log.last
    log.turn("rewound")
    log.last = fork
    log.turn("chosen")
    chosen = log.last
    log.turn("left")
    log.add("leaf", targetId=chosen)
    log.turn("last")
    log.add("message", message={"role": "user", "content": "aside"}, appendMode="side")
    store(MAIN, log)

    await move.run()

    assert {"rewound", "left", "aside"} < set(move.texts)
    assert (await move.remembered("1"))[::2] == ["root", "chosen", "last"]


async def test_bad_lines_are_reported_and_the_turns_around_them_stay(move, folder):
    (log := Log()).turn("before")
    log.assistant("cut off")
    log.add("hologram")
    log.add("message", message={"role": "oracle", "content": "?"})
    log.add("message")
    log.turn("half an emoji \ud83d")
    folder.in_files(MAIN, log)
    lines = log.jsonl().splitlines()
    lines[3] = lines[3][:40]
    lines += [b"", b"[" * 100_000, b"\xff\xfe\x00", b"[]", b'{"type": "mess']
    folder.write(f"{SESSIONS}/s1.jsonl", b"\r\n".join(lines))

    report = await move.run()

    assert counts(report) == {
        "lines that are cut off or not JSON": 5,
        "entries of an unknown type": 1,
        "entries of an unknown shape": 2,
    }
    assert report.skipped["entries of an unknown type"].examples == ["s1.jsonl:5 (hologram)"]
    assert (await move.remembered("1"))[::2] == ["before", "half an emoji \ufffd"]


async def test_a_bad_number_or_time_does_not_cost_the_turn(move, store):
    (log := Log()).user("hello")
    usage = {"input": 7, "output": None, "cacheRead": 10**30, "cost": {"total": None}}
    log.assistant("hi", {"type": "text", "text": None}, usage=usage, timestamp="never")
    log.events[-1]["timestamp"] = 0
    store(MAIN, log)
    await move.run()
    assert move.texts == ["hello", "hi"]
    assert move.sql("SELECT day, input_tokens, output_tokens, cost FROM v_usage") == [
        ("2023-11-14", 7, 0, None)
    ]


async def test_a_damaged_blob_costs_one_entry(move, folder):
    (log := Log()).turn("short")
    log.user("long" * 1000)
    log.turn("after")
    folder.in_sqlite(MAIN, log)
    folder.sql("UPDATE transcript_events SET event_zstd = ? WHERE event_json IS NULL", [b"junk"])
    assert counts(await move.run()) == {"entries that are damaged": 1}
    assert await move.remembered("1") == ["short", "on short", "after", "on after"]


async def test_copies_of_one_transcript_are_imported_once(move, folder):
    (log := Log()).turn("in both")
    folder.in_files(MAIN, log, verboseLevel="full")
    folder.write(f"{SESSIONS}/s1.jsonl.reset.2026-01-01T00-00-00.000Z", log.jsonl())
    folder.write(f"{SESSIONS}/s1.jsonl.bak.2026-01-01T00-00-00.000Z", log.jsonl())
    log.turn("only in the database")
    folder.in_sqlite(MAIN, log)

    report = await move.run()

    assert (report.entries, report.already_imported) == (4, 0)
    assert move.sql("SELECT overrides FROM sessions") == [None]
    assert (await move.remembered("1"))[::2] == ["in both", "only in the database"]


async def test_a_fork_remembers_the_turns_it_copied_but_they_are_paid_for_once(move, store):
    (log := Log()).turn("copied")
    store("agent:main:slack:channel:c1", log)
    log.id = "fork"
    store("agent:main:slack:channel:c1:thread:1.5", log)
    await move.run()
    assert move.sql("SELECT sum(calls) FROM v_usage") == [1]
    in_thread = {"channel": "slack", "group": "C1", "chat_type": "channel", "thread": "1.5"}
    assert await move.remembered("U1", **in_thread) == ["copied", "on copied"]


async def test_archives_are_kept_out_of_the_context_and_deleted_ones_stay_deleted(move, folder):
    logs = {name: Log(name) for name in ("live", "reset", "orphan", "deleted", "row", "gone")}
    for name, log in logs.items():
        log.turn(name)
    folder.in_files(MAIN, logs["live"], usageFamilySessionIds=["reset", "live"])
    stamp = "2026-01-01T00-00-00.000Z"
    folder.write(f"{SESSIONS}/reset.jsonl.reset.{stamp}.zst", zstd.compress(logs["reset"].jsonl()))
    folder.write(f"{SESSIONS}/orphan.jsonl.reset.{stamp}", logs["orphan"].jsonl())
    folder.write(f"{SESSIONS}/deleted.jsonl.deleted.{stamp}", logs["deleted"].jsonl())
    folder.sql(
        "INSERT INTO session_transcript_archives VALUES (?, ?, ?, 'zstd', ?, 'name')",
        ("row", "agent:main:cron:x", "reset", zstd.compress(logs["row"].jsonl())),
        ("gone", MAIN, "deleted", zstd.compress(logs["gone"].jsonl())),
    )

    assert counts(await move.run()) == {"transcripts that were deleted in OpenClaw": 2}

    assert dict(move.sql("SELECT content, session_key FROM v_transcript WHERE role = 'user'")) == {
        "live": MAIN,
        "reset": MAIN,
        "row": "agent:main:cron:x",
        "orphan": "agent:main:main:imported:orphan",
    }
    assert await move.remembered("1") == ["live", "on live"]


async def test_a_transcript_in_cold_storage_is_read_and_a_missing_one_reported(move, folder):
    (log := Log()).turn("cold")
    records = [{"kind": "event", "row": {"event_json": json.dumps(e)}} for e in log.events]
    lines = "\n".join(map(json.dumps, [{"kind": "header"}, *records]))
    folder.write(f"{SESSIONS}/cold/a.jsonl.zst", zstd.compress(lines.encode()))
    folder.in_sqlite(MAIN, Log())
    folder.in_sqlite("agent:main:cron:x", Log("s2"))
    folder.sql(
        "INSERT INTO session_transcript_cold_archives VALUES (?, ?, NULL)",
        ("s1", "a.jsonl.zst"),
        ("s2", "b.jsonl.zst"),
    )
    [skipped] = (await move.run()).skipped.values()
    assert skipped.examples == ["b.jsonl.zst"]
    assert await move.remembered("1") == ["cold", "on cold"]


async def test_a_transcript_file_is_found_by_name_wherever_the_old_host_kept_it(move, folder):
    (log := Log()).turn("moved")
    entry = {"sessionId": "s1", "sessionFile": "C:\\Users\\ada\\sessions\\my.chat.jsonl"}
    folder.write(f"{SESSIONS}/sessions.json", {MAIN: entry})
    folder.write(f"{SESSIONS}/my.chat.jsonl", log.jsonl())
    await move.run()
    assert await move.remembered("1") == ["moved", "on moved"]


async def test_images_leave_a_mark_and_the_copy_of_a_sent_reply_is_dropped(move, store):
    (log := Log()).user([{"type": "text", "text": "look"}, {"type": "image", "data": "AAAA"}])
    log.assistant("A cat.")
    log.assistant("A cat.", provider="openclaw", model="delivery-mirror", usage=None)
    log.assistant("A reminder.", provider="openclaw", model="delivery-mirror", usage=None)
    store(MAIN, log)
    assert sum(counts(await move.run()).values()) == 2
    assert move.texts == ["look\n[image not imported]", "A cat.", "A reminder."]


async def test_a_session_with_turns_of_its_own_loses_none_and_stays_in_order(move, store):
    async with move.gateway() as harness:
        await (owner := harness.person("1")).says("summarised here")
        harness.model.will("our summary")
        await owner.says("/compact")
        harness.model.will("re: pelican")
        await owner.says("pelican")
        await harness.clock.advance(5000)
    (log := Log()).turn("archived")
    log.add("reset", reason="new")
    log.turn("summarised there")
    kept = log.turn("heron")
    log.add("compaction", summary="their summary", firstKeptEntryId=kept)
    store(MAIN, log)
    before = move.texts

    await move.run()

    assert set(before) < set(move.texts)
    for word in ("pelican", "heron"):
        assert len(Reader(move.database).search(word)["items"]) == 2
    summary = SUMMARY + "their summary\n\nour summary"
    assert await move.remembered("1") == [summary, "heron", "on heron", "pelican", "re: pelican"]


async def test_the_owners_chats_on_two_channels_are_merged_turn_by_turn(move, store):
    telegram, discord = Log("t"), Log("d", start=BEGINNING + 1)
    telegram.user("first")
    discord.turn("second")
    telegram.call("x__y", "result")
    telegram.assistant("done")
    store("agent:main:telegram:direct:1", telegram)
    store("agent:main:discord:direct:11", discord)
    await move.run()
    assert await move.remembered("1") == ["first", "", "result", "done", "second", "on second"]
