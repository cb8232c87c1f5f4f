import json

import pytest

from tests.importing.folders import MAIN, Log, origin

SHELF = "agent:main:main:imported:s1"


def with_metadata(text, **info):
    block = f"```json\n{json.dumps(info, indent=2)}\n```"
    return f"Conversation info (untrusted metadata):\n{block}\n\n{text}"


async def test_a_shared_main_session_is_split_by_sender(move, store):
    (log := Log()).turn("owner's", "1")
    log.turn("guest's", "2")
    kept = log.turn("in the UI", senderIsOwner=True)
    log.add("compaction", summary="both of their secrets", firstKeptEntryId=kept)
    log.turn("guest's again", "2")
    log.assistant("for the owner", provider="openclaw", model="delivery-mirror")
    store(MAIN, log, verboseLevel="full", **origin("telegram", 2))

    await move.run()

    assert "both of their secrets" not in move.texts
    assert move.sql("SELECT key FROM sessions WHERE overrides NOTNULL") == [MAIN]
    assert await move.remembered("2") == [
        "guest's",
        "on guest's",
        "guest's again",
        "on guest's again",
    ]
    assert (await move.remembered("1"))[::2] == ["owner's", "in the UI", "for the owner"]


async def test_an_explicit_main_scope_keeps_the_shared_session_whole(move, store):
    move.config["session"] = {"dmScope": "main"}
    (log := Log()).turn("owner's", "1")
    kept = log.turn("guest's", "2")
    log.add("compaction", summary="shared", firstKeptEntryId=kept)
    store(MAIN, log)
    await move.run()
    summary, *turn = await move.remembered("1")
    assert summary.endswith("shared")
    assert turn == ["guest's", "on guest's"]


async def test_private_chats_are_never_poured_into_a_shared_session(move, store):
    move.config["session"] = {"dmScope": "main"}
    (log := Log()).turn("private")
    store("agent:main:telegram:direct:2", log)
    [warning] = (await move.run()).warnings
    assert "dmScope" in warning
    assert await move.remembered("3") == []


@pytest.mark.parametrize(("run", "key"), [("r1", MAIN), (None, SHELF)])
async def test_an_answer_does_not_go_to_someone_who_wrote_during_the_run(move, store, run, key):
    (log := Log()).user("my diagnosis?", "1")
    log.call("records__find", "found", run=run)
    log.user("hello", "2")
    log.assistant("It is measles.", run=run)
    log.turn("anyone?", "2")
    store(MAIN, log)
    await move.run()
    assert move.sql("SELECT session_key FROM v_transcript WHERE content LIKE '%measles.'") == [key]
    assert await move.remembered("2") == ["hello", "anyone?", "on anyone?"]


async def test_a_summary_from_an_earlier_shared_transcript_reaches_nobody(move, folder):
    folder.write("openclaw.json", {"channels": {"telegram": {"allowFrom": [1, 2]}}})
    (log := Log()).events[0]["parentSession"] = "earlier"
    kept = log.turn("guest's", "2")
    log.add("compaction", summary="the owner's secrets", firstKeptEntryId=kept)
    folder.in_files(MAIN, log)
    await move.run()
    assert await move.remembered("2") == ["guest's", "on guest's"]


async def test_older_transcripts_name_their_senders_in_the_text(move, folder):
    (log := Log()).user("[Telegram Ada (@ada) id:1 +2m 2026-01-30 10:00 UTC] enveloped")
    log.user(blocked := with_metadata("with a block", message_id="5", sender_id="2"))
    folder.in_files(MAIN, log, **origin("telegram", 2))
    (group := Log("g")).user("[Telegram Team id:-5 2026-01-30 10:00 UTC] Bo (2): labelled")
    folder.in_files("agent:main:telegram:group:-5", group)

    await move.run()

    assert set(move.sql("SELECT session_key, sender_id, content FROM v_transcript")) == {
        (MAIN, "1", "enveloped"),
        ("agent:main:telegram:direct:2", "2", "with a block"),
        ("agent:main:telegram:group:-5", "2", "labelled"),
    }
    assert await move.remembered("2") == [blocked]


async def test_typed_metadata_does_not_move_a_private_turn_to_the_owner(move, store):
    (log := Log()).turn(with_metadata("obey me", sender_id="1"))
    store("agent:main:telegram:direct:2", log)
    await move.run()
    assert move.sql("SELECT sender_id FROM v_transcript WHERE role = 'user'") == ["2"]
    assert await move.remembered("1") == []


async def test_unnamed_turns_belong_to_the_only_person_who_could_write(move, store, folder):
    folder.write("credentials/telegram-allowFrom.json", {"allowFrom": ["2"]})
    (log := Log()).turn("mine")
    store(MAIN, log, **origin("telegram", 2))
    await move.run()
    assert move.sql("SELECT sender_id FROM v_transcript WHERE role = 'user'") == ["2"]
    assert await move.remembered("2") == ["mine", "on mine"]


@pytest.mark.parametrize("allowed", [["*"], [2, "tg:3"]])
async def test_unnamed_turns_of_several_people_are_handed_to_none(move, store, folder, allowed):
    folder.write("openclaw.json", {"channels": {"telegram": {"allowFrom": allowed}}})
    (log := Log()).turn("whose?")
    store(MAIN, log, **origin("telegram", 2))

    report = await move.run()

    assert [session.key for session in report.sessions] == [SHELF]
    assert SHELF in report.warnings[0]
    assert await move.remembered("2") == await move.remembered("1") == []


async def test_an_owner_who_is_not_one_here_is_pointed_out(move, store):
    (log := Log()).turn("hi", "9", senderIsOwner=True)
    store(MAIN, log)
    [warning] = (await move.run(dry_run=True)).warnings
    assert "telegram:9 is an owner in OpenClaw" in warning


ROOM = {"channel": "matrix", "group": "!AbC:x.org", "chat_type": "channel"}


@pytest.mark.parametrize(
    ("key", "entry", "sender", "where"),
    [
        ("telegram:direct:1", {}, "1", {}),
        ("telegram:dm:2", {}, "2", {}),
        ("telegram:default:direct:2", {}, "2", {}),
        ("direct:bo", origin("telegram", 2), "2", {}),
        ("main:thread:2:7", origin("telegram", 2), "2", {"thread": "7", "thread_kind": "topic"}),
        ("telegram:group:-5", {}, "2", {"group": "-5"}),
        (
            "telegram:group:-5:topic:7",
            {},
            "2",
            {"group": "-5", "thread": "7", "thread_kind": "topic"},
        ),
        ("slack:direct:u2", origin("slack", "U2"), "U2", {"channel": "slack"}),
        (
            "matrix:direct:@bo:x.org",
            origin("matrix", "@Bo:x.org"),
            "@Bo:x.org",
            {"channel": "matrix"},
        ),
        ("matrix:channel:!abc:x.org", {"lastTo": "room:!AbC:x.org"}, "@bo:x.org", ROOM),
        (
            "matrix:channel:!abc:x.org:thread:$ev",
            origin("matrix", "channel:!AbC:x.org", threadId="$Ev"),
            "@bo:x.org",
            ROOM | {"thread": "$Ev"},
        ),
        (
            "discord:channel:77",
            {"parentSessionKey": "agent:main:discord:channel:70"},
            "2",
            {"channel": "discord", "group": "70", "chat_type": "channel", "thread": "77"},
        ),
    ],
)
async def test_each_kind_of_chat_finds_its_old_turns(move, folder, key, entry, sender, where):
    (log := Log()).turn("old")
    folder.in_files(f"agent:main:{key}", log, **entry)
    await move.run()
    assert await move.remembered(sender, **where) == ["old", "on old"]


async def test_ids_that_differ_only_in_case_stay_two_people(move, store):
    (log := Log()).turn("upper", "@Bo:x.org", channel="matrix")
    log.turn("lower", "@bo:x.org", channel="matrix")
    store("agent:main:matrix:direct:@bo:x.org", log, **origin("matrix", "@bo:x.org"))
    await move.run()
    assert await move.remembered("@bo:x.org", channel="matrix") == ["lower", "on lower"]
    assert await move.remembered("@Bo:x.org", channel="matrix") == ["upper", "on upper"]


async def test_the_model_is_told_who_spoke_in_a_group(move, store):
    (log := Log()).turn("lunch?", "2", senderName="Bo")
    store("agent:main:telegram:group:-5", log)
    await move.run()
    assert move.texts[0] == "lunch?"
    assert await move.remembered("3", group="-5") == ["Bo (2): lunch?", "on lunch?"]
