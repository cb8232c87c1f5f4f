import asyncio
import os
from contextlib import closing
from random import Random

import pytest

from openclaw_store import Attachment, File, Quote, RetryLater, RunError, Text, ToolCall, Usage
from openclaw_store.clock import DAY, MINUTE, SECOND
from openclaw_store.errors import InvalidRequest
from openclaw_store.maintenance import purging
from openclaw_store.maintenance.backups import back_up
from openclaw_store.reading import Reader
from openclaw_store.store.files import read_only
from openclaw_store.testing import MemoryChannel
from tests.maintenance.looking import assert_sound, execute, files_holding

SECRET = "zebrafish"
FOLLOWUP = {"messages": {"queue": {"mode": "followup", "debounceMs": 0}}}


async def erase_ada(harness):
    """Once it is indexed; and then nothing may hold her word, nor tell a model of it."""
    await harness.clock.advance(3 * SECOND)
    assert files_holding(SECRET, harness.database)
    calls = len(harness.model.requests)
    receipt = await harness.gateway.controls.erase(sender="memory:ada")
    assert receipt.unfinished is None
    await harness.clock.advance(MINUTE)
    assert files_holding(SECRET, harness.database) == []
    assert SECRET not in repr(harness.model.requests[calls:])
    assert_sound(harness.database)
    return receipt


async def next_context(person, **fields):
    """All that the model is given when the person next writes."""
    await person.says("next", mentioned=True, **fields)
    assert person.replies[-1].endswith("next")
    context = "\n".join(entry.model_text for entry in person.harness.model.requests[-1].entries)
    assert SECRET not in context
    return context


def in_group(harness, *names):
    return [harness.person(name, group="club") for name in names]


def look_up(name: str) -> str:
    """Find someone."""
    return f"found {name}"


async def test_a_direct_session_goes_whole_and_the_others_go_on(start):
    harness = await start(tools=[look_up])
    ada, bob = harness.person("adalovelace"), harness.person("bob")
    harness.model.will(ToolCall("c1", "look_up", f'{{"name": "{SECRET}"}}'), Usage(5, 1))
    await ada.says(f"my password is {SECRET}")
    await ada.says(f"/compact keep {SECRET}")
    await bob.says("pelican")
    await harness.clock.advance(3 * SECOND)
    spent = harness.sql("SELECT sum(input_tokens) FROM v_usage")

    receipt = await harness.gateway.controls.erase(sender="memory:adalovelace")

    assert receipt.removed_sessions == ["agent:main:memory:direct:adalovelace"]
    assert (receipt.messages, receipt.unfinished) == (2, None)
    for word in (SECRET, "adalovelace"):
        assert files_holding(word, harness.database) == []
    assert harness.sql("SELECT sum(input_tokens) FROM v_usage") == spent == [5]
    assert len(Reader(harness.database).search("pelican")["items"]) == 2
    assert "pelican" in await next_context(bob)
    assert len((await next_context(ada)).splitlines()) == 1
    assert_sound(harness.database)


async def test_in_a_group_the_words_of_others_stay(start):
    harness = await start()
    ada, bob, cy = in_group(harness, "ada", "bob", "cy")
    await bob.says("first pelican", mentioned=True)
    await ada.says(f"hello {SECRET}", mentioned=True, id="hers")
    await ada.says(f"aside\nabout {SECRET}")
    await cy.says("an aside on herons, hey (ada): look")
    await bob.says("what was that?", mentioned=True)
    for quote in (Quote(text=SECRET, sender=ada.sender), Quote(text=SECRET, id="hers")):
        await cy.says("quoting her", mentioned=True, reply_to=quote)
    await cy.says("quoting the bot", mentioned=True, reply_to=Quote(text=SECRET, id="b1"))
    await cy.says(f"{SECRET} forwarded", mentioned=True, forwarded=Quote(sender=ada.sender))
    await cy.says("unanswered", reply_to=Quote(text=SECRET, sender=ada.sender))
    await ada.says(f"pending {SECRET}")

    receipt = await erase_ada(harness)

    assert receipt.shared_sessions == ["agent:main:memory:group:club"]
    context = await next_context(bob)
    kept = ("re: first pelican", "herons, hey (ada): look", "what was that?", "quoting her")
    assert [words for words in (*kept, "unanswered") if words not in context] == []
    assert len(Reader(harness.database).search("quoting")["items"]) == 3


HERS = f"Tomorrow I see the doctor, because there is something wrong with my {SECRET}."
SMALL_TALK = {
    "How is the weather?": "Rain is due tomorrow.",
    "Can I get home?": "Yes, because there is a train. Is something wrong?",
}


@pytest.mark.parametrize("way", ["addressed", "aside", "forwarded", "main"])
async def test_answers_to_others_stay_whatever_words_they_share_with_hers(start, way):
    harness = await start({"session": {"dmScope": "main"}} if way == "main" else {})
    ada, bob = map(harness.person, ("ada", "bob"))
    if way in ("addressed", "aside"):
        ada, bob = in_group(harness, "ada", "bob")
    await ada.says("Thanks")
    await ada.says(HERS, mentioned=way != "aside")
    if way == "forwarded":
        await bob.says(HERS, forwarded=Quote(sender=ada.sender))
        await harness.clock.advance(MINUTE)
    for question, answer in {**SMALL_TALK, "Thanks": "Thanks to you."}.items():
        harness.model.will(answer)
        await bob.says(question, mentioned=True)

    await erase_ada(harness)

    kept = [*SMALL_TALK.values(), "Thanks to you."]
    assert harness.sql("SELECT text FROM v_outbox") == kept
    context = await next_context(bob)
    assert [words for words in (*SMALL_TALK, *kept) if words not in context] == []


@pytest.mark.parametrize(
    ("hers", "repeat"),
    [
        (HERS, f"She said: {HERS.upper()}"),
        (HERS, f"Yes, because there is **something** wrong with my {SECRET}"),
        (f"my code is {SECRET}", f"Ada: My code is {SECRET}!"),
        (f"{SECRET}42", f"Try {SECRET}42."),
        (f"明日は病院に行く予定です{SECRET}", f"「明日は病院に行く予定です{SECRET}」とのことです"),
    ],
)
async def test_an_exchange_that_repeats_her_word_for_word_goes(start, hers, repeat):
    harness = await start()
    ada, bob = in_group(harness, "ada", "bob")
    await ada.says(hers, mentioned=True)
    harness.model.will(repeat)
    await bob.says("what did she say?", mentioned=True)
    harness.model.will("Poor her.")
    await bob.says(f"pasted: {repeat}", mentioned=True)

    await erase_ada(harness)

    question, mark, pasted, other_mark = harness.sql("SELECT content FROM v_transcript")
    assert (question, mark, other_mark) == ("what did she say?", "[erased]", "[erased]")
    assert pasted.startswith("pasted: ") and "[erased]" in pasted


async def test_what_she_only_repeated_stays_with_the_one_who_wrote_it_first(start):
    harness = await start()
    ada, bob = in_group(harness, "ada", "bob")
    question = "What time does the museum open on Sundays?"
    for person, text in [(bob, question), (ada, question), (ada, SECRET), (bob, question)]:
        await person.says(text, mentioned=True)
        await harness.clock.advance(MINUTE)

    await erase_ada(harness)
    assert harness.sql("SELECT content FROM v_transcript") == [question, f"re: {question}"] * 2


@pytest.mark.parametrize("way", ["sent", "quoted", "forwarded"])
async def test_the_text_of_her_document_goes_and_anothers_stays(start, way):
    harness = await start()
    ada, bob = in_group(harness, "ada", "bob")
    harness.channel.files |= {"hers": SECRET.encode(), "his": b"pelican"}
    hers, his = (Attachment(ref=ref, mime="text/plain", name="a.txt") for ref in ("hers", "his"))
    person, fields = {
        "sent": (ada, {"attachments": (hers,)}),
        "quoted": (bob, {"reply_to": Quote(sender=ada.sender, attachments=(hers,))}),
        "forwarded": (bob, {"forwarded": Quote(sender=ada.sender), "attachments": (hers,)}),
    }[way]
    await person.says("read this", mentioned=True, **fields)
    await harness.clock.advance(MINUTE)
    harness.model.will("A bird.")
    await bob.says("and mine", mentioned=True, attachments=(his,))

    assert (await erase_ada(harness)).attachments == 1
    context = await next_context(bob)
    assert "pelican" in context and "A bird." in context


@pytest.mark.parametrize("words", ["compare", ""])
async def test_a_file_that_came_with_a_quote_of_hers_stays(start, words):
    harness = await start()
    ada, bob = in_group(harness, "ada", "bob")
    harness.channel.files |= {"hers": SECRET.encode(), "his": b"pelican"}
    hers, his = (Attachment(ref=ref, mime="text/plain", name="a.txt") for ref in ("hers", "his"))
    lost = Attachment(ref="lost", name=f"{SECRET}.txt")
    quote = Quote(sender=ada.sender, attachments=(lost, hers))
    await bob.says(words, mentioned=True, reply_to=quote, attachments=(his,))
    await harness.clock.advance(MINUTE)

    assert (await erase_ada(harness)).attachments == 1
    assert "pelican" in await next_context(bob)
    assert [file.read_bytes() for file in harness.gateway.files.folder.iterdir()] == [b"pelican"]


async def test_a_large_erasure_leaves_no_byte_while_other_chats_go_on(start, monkeypatch):
    monkeypatch.setattr(purging, "PAGES_A_TURN", 16)
    harness, random = await start(FOLLOWUP), Random(0)
    harness.model.script = lambda request: ["ok"]
    people = [*in_group(harness, "ada", "bob"), *map(harness.person, ("ada", "cy", "di"))]

    async def chat(people, rounds):
        for _ in range(rounds):
            for person in random.sample(people, len(people)):
                word = f"{SECRET} " if person.sender.id == "ada" else "pelican "
                await harness.gateway.receive(
                    person.message(word * random.randint(1, 60), mentioned=True)
                )

    for _ in range(20):
        await chat(people, 5)
        await harness.clock.advance(3 * SECOND)
    erasing = asyncio.create_task(harness.gateway.controls.erase(sender="memory:ada"))
    meanwhile = 0
    while not erasing.done():
        await chat(people[3:], 1)
        meanwhile += 2
    await harness.clock.advance(MINUTE)

    assert (erasing.result().messages, erasing.result().unfinished) == (200, None)
    assert files_holding(SECRET, harness.database) == []
    assert meanwhile > 20
    assert harness.sql("SELECT count(*) FROM v_messages WHERE text > ''") == [300 + meanwhile]
    assert Reader(harness.database).search("pelican")["items"]
    assert_sound(harness.database)


async def test_a_thread_loses_its_quote_of_an_answer_to_her(start):
    harness = await start()
    ada, bob = in_group(harness, "ada", "bob")
    await ada.says(SECRET, mentioned=True)
    starter = Quote(text=ada.replies[0], id=ada.bubbles[0].id)
    await bob.says("in a thread", mentioned=True, thread="7", thread_starter=starter)
    await erase_ada(harness)
    assert "in a thread" in await next_context(bob, thread="7")


async def test_a_summary_goes_and_the_model_gets_back_what_others_said(start):
    harness = await start()
    ada, bob = in_group(harness, "ada", "bob")
    await bob.says("pelican", mentioned=True)
    await ada.says(SECRET, mentioned=True)
    harness.model.will(f"They spoke of birds and {SECRET}.")
    await bob.says("/compact", mentioned=True)
    assert harness.sql("SELECT count(*) FROM v_transcript WHERE role = 'summary'") == [1]

    await erase_ada(harness)
    assert "pelican" in await next_context(bob)


@pytest.mark.parametrize("taken", [True, False])
async def test_her_line_leaves_an_overflow_summary(start, taken):
    queue = {"mode": "followup", "debounceMs": 0, "cap": 2, "drop": "summarize"}
    harness = await start({"messages": {"queue": queue}})
    ada, bob = in_group(harness, "ada", "bob")
    release = harness.model.hold()
    for person, text in [(bob, "one"), (ada, SECRET), (bob, "pelican"), (bob, "x"), (bob, "y")]:
        await person.says(text, mentioned=True)
    if taken:
        release.set()

    await erase_ada(harness)
    release.set()
    await harness.clock.advance()
    assert "Summary:\n- pelican" in await next_context(bob)


async def test_her_run_in_progress_ends_and_the_queue_behind_it_is_answered(start):
    harness = await start(FOLLOWUP)
    ada, bob = in_group(harness, "ada", "bob")
    harness.model.will(Text(SECRET), release := asyncio.Event(), " and more")
    running = await ada.says(SECRET, mentioned=True)
    await ada.says(f"queued {SECRET}", mentioned=True)
    await bob.says("mine", mentioned=True)

    receipt = await erase_ada(harness)
    release.set()
    await harness.clock.advance(MINUTE)

    assert receipt.stopped_runs == 1
    assert await harness.gateway.outcome(running.id) == ("cancelled", "erased", "")
    assert bob.replies == ["re: mine"]
    assert files_holding(SECRET, harness.database) == []


async def test_a_run_for_someone_else_starts_again_without_her_words(start):
    harness = await start()
    ada, bob = in_group(harness, "ada", "bob")
    await ada.says(SECRET)
    harness.model.hold()
    asked = await bob.says("mine", mentioned=True)
    await erase_ada(harness)
    assert (await harness.gateway.outcome(asked.id)).status == "answered"
    assert len(bob.replies) == 1


async def test_a_run_that_has_called_a_tool_is_not_started_again(start):
    harness = await start(tools=[look_up])
    ada, bob = in_group(harness, "ada", "bob")
    await ada.says(SECRET)
    harness.model.will(ToolCall("c1", "look_up", f'{{"name": "{SECRET}"}}'))
    harness.model.hold()
    asked = await bob.says("mine", mentioned=True)
    await erase_ada(harness)
    assert await harness.gateway.outcome(asked.id) == (
        "cancelled",
        "an erasure stopped the run",
        "",
    )


async def test_a_pending_reply_and_an_error_go(start):
    harness = await start()
    ada, bob = in_group(harness, "ada", "bob")
    await ada.says(SECRET)
    harness.model.will(RunError("auth", f"refused: {SECRET}"))
    await bob.says("this fails", mentioned=True)
    harness.channel.faults.append(RetryLater("down", 30 * SECOND))
    await ada.says(SECRET, mentioned=True)
    await bob.says("behind hers", mentioned=True)
    await erase_ada(harness)
    assert bob.replies[-1] == "re: behind hers"
    assert SECRET not in "".join(bob.replies)


async def test_a_redelivery_brings_nothing_back_however_late(start):
    harness = await start({"retention": {"messagesDays": 1}})
    message = harness.person("ada").message(SECRET)
    await harness.gateway.receive(message)
    await erase_ada(harness)
    await harness.crash_and_restart(downtime_ms=30 * DAY)
    await harness.clock.advance(DAY)

    for copy in (message, message.model_copy(update={"edited": True})):
        assert (await harness.gateway.receive(copy)).duplicate
    assert files_holding(SECRET, harness.database) == []


async def test_only_attachments_that_nobody_else_uses_go(start):
    harness = await start()
    harness.channel.files |= {"own": SECRET.encode(), "shared": b"meme"}
    own, shared = Attachment(ref="own"), Attachment(ref="shared")
    await harness.person("ada").says("files", attachments=(own, shared))
    await harness.person("bob").says("file", attachments=(shared,))
    await harness.gateway.attach(File(b"being uploaded", "text/plain"))

    assert (await erase_ada(harness)).attachments == 1
    left = {file.read_bytes() for file in harness.gateway.files.folder.iterdir()}
    assert left == {b"meme", b"being uploaded"}


async def test_her_pairing_goes_and_she_is_a_stranger_again(start):
    harness = await start({"channels": {"memory": {"dmPolicy": "pairing", "allowFrom": []}}})
    await (ada := harness.person("ada")).says("knock")
    await harness.gateway.controls.approve("memory", *harness.sql("SELECT code FROM v_pairings"))
    await ada.says(SECRET)
    assert (await erase_ada(harness)).pairings == 1
    assert (await harness.gateway.outcome((await ada.says("again")).id)).status == "rejected"


async def test_the_same_id_on_another_channel_is_someone_else(start):
    channels = [MemoryChannel(), MemoryChannel("other")]
    harness = await start({"session": {"dmScope": "main"}}, channels=channels)
    namesake = harness.person("ada", on=channels[1])
    await namesake.says("pelican")
    await harness.person("ada").says(SECRET)
    await erase_ada(harness)
    assert "re: pelican" in await next_context(namesake)


async def test_words_that_were_pruned_or_edited_away_go_too(start):
    harness = await start()
    ada, bob = in_group(harness, "ada", "bob")
    await ada.says(f"typo {SECRET}", id="1st")
    await ada.says(f"kept {SECRET}", id="1st", edited=True)
    await bob.says("mine", mentioned=True)
    await harness.clock.advance(9 * DAY)
    assert (await harness.gateway.controls.prune(messages_days=1)).messages == 2
    await erase_ada(harness)
    assert "mine" in await next_context(bob)


async def test_imported_turns_go_though_they_have_no_messages_or_runs(start):
    harness = await start()
    ada, bob = in_group(harness, "ada", "bob")
    await bob.says("pelican", mentioned=True)
    await ada.says(SECRET, mentioned=True)
    await bob.says("heron", mentioned=True)
    await harness.person("ada").says(SECRET)
    await harness.gateway.close()
    execute(
        harness.database,
        "DELETE FROM messages; DELETE FROM outbox; DELETE FROM runs;"
        "UPDATE transcript SET run_id = NULL, prompt = NULL",
    )
    await harness.start()

    receipt = await erase_ada(harness)
    assert receipt.removed_sessions == ["agent:main:memory:direct:ada"]
    left = harness.sql("SELECT content FROM v_transcript")
    assert left == ["pelican", "re: pelican", "heron", "re: heron"]


async def test_a_session_is_erased_whoever_wrote_in_it(start):
    harness = await start()
    ada, bob = in_group(harness, "ada", "bob")
    await ada.says(SECRET, mentioned=True)
    harness.model.hold()
    key = (await bob.says(SECRET, mentioned=True)).session_key
    await ada.says(SECRET)
    await harness.gateway.controls.erase(session=key)
    assert files_holding(SECRET, harness.database) == []
    assert harness.sql("SELECT count(*) FROM v_sessions") == [0]
    await next_context(bob)
    assert_sound(harness.database)


async def test_a_dry_run_counts_the_same_and_changes_nothing(start):
    harness = await start()
    await (ada := harness.person("ada")).says(SECRET)
    dry = await harness.gateway.controls.erase(sender="memory:ada", dry_run=True)
    assert harness.sql("SELECT reply FROM v_exchanges") == ada.replies
    real = await erase_ada(harness)
    assert (dry.messages, dry.transcript, dry.outbox) == (1, 2, 1)
    assert (real.messages, real.transcript, real.outbox) == (1, 2, 1)


async def test_a_long_reader_is_named_and_erasing_again_finishes(start, monkeypatch):
    monkeypatch.setattr("openclaw_store.store.connection.READER_PATIENCE_MS", 0)
    harness = await start()
    await harness.person("ada").says(SECRET)
    with closing(read_only(harness.database)) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM messages")
        receipt = await harness.gateway.controls.erase(sender="memory:ada")
    assert "long read" in receipt.unfinished
    await erase_ada(harness)


async def test_the_receipt_names_the_copies_that_still_hold_her(start, database, tmp_path_factory):
    harness, elsewhere = await start(), tmp_path_factory.mktemp("backups")
    back_up(database, elsewhere / "too-early")
    await harness.person("ada").says(SECRET)
    for name in ("holds", "deleted"):
        back_up(database, elsewhere / name)
    (elsewhere / "deleted").rename(migration := database.with_name("gateway.db.before-0002"))

    receipt = await harness.gateway.controls.erase(sender="memory:ada")
    assert set(receipt.copies) == {str(elsewhere / "holds"), str(migration)}


async def test_unfinished_copies_are_removed_or_named(start, database, tmp_path_factory):
    harness, elsewhere = await start(), tmp_path_factory.mktemp("backups")
    harness.channel.files["photo"] = b"photo"
    await harness.person("ada").says(SECRET, attachments=[Attachment(ref="photo")])
    back_up(database, elsewhere / "first")
    back_up(elsewhere / "first", elsewhere / "second")
    (elsewhere / "first").unlink()
    drafts = [
        elsewhere / "first.k1ll3d.part",
        database.with_name("gateway.db.before-0002.k1ll3d.part"),
        database.with_name("gateway.db.import-k1ll3d.part"),
    ]
    download = harness.gateway.files.folder / "k1ll3d.part"
    for draft in (*drafts, download):
        draft.write_text(SECRET)
    os.utime(download, (0, download.stat().st_mtime - 7200))

    receipt = await harness.gateway.controls.erase(sender="memory:ada")
    named = (*drafts, elsewhere / "first.media", elsewhere / "second")
    assert sorted(receipt.copies) == sorted(map(str, named))
    assert not download.exists()


@pytest.mark.parametrize("names", [{}, {"sender": "ada"}, {"sender": "a:b", "session": "c"}])
async def test_an_unclear_request_is_refused(start, names):
    with pytest.raises(InvalidRequest):
        await (await start()).gateway.controls.erase(**names)


@pytest.mark.parametrize("name", ["MyChat:ada", "mychat:ada"])
async def test_a_channel_with_capitals_in_its_name_is_erased_like_any_other(start, name):
    harness = await start(channels=[MemoryChannel("MyChat")])
    ada, bob = in_group(harness, "ada", "bob")
    await harness.person("ada").says(f"in private, {SECRET}")
    await ada.says(f"in public, {SECRET}", mentioned=True)
    await bob.says("quoting", mentioned=True, reply_to=Quote(text=SECRET, sender=ada.sender))

    receipt = await harness.gateway.controls.erase(sender=name)

    assert receipt.removed_sessions == ["agent:main:mychat:direct:ada"]
    assert files_holding(SECRET, harness.database) == []
    assert "quoting" in await next_context(bob)
