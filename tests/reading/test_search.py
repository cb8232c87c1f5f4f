import asyncio

import pytest

from openclaw_store import Attachment
from openclaw_store.errors import InvalidRequest
from openclaw_store.maintenance.housekeeping import DELAY
from openclaw_store.store import search_index
from openclaw_store.store.search_index import merge_some_of_index, unindex

TEXTS = [
    "내일 회의를 API로 합시다",
    "明日の会議は東京です",
    "我们明天去北京开会，京开",
    "Café in der Straße, ＦＵＬＬ",
    "cafeteria: not NEAR(a b) or foo_bar",
    "Привет 🎉 हिन्दी สวัสดีครับ",
    "北京 and 京都",
]
FINDS = {
    "회의": [0], "api 합시다": [0], "의회": [],
    "会議": [1], "の会議は": [1], "京": [1, 2, 6], "北京": [2, 6], "北京都": [],
    "cafe": [3], "CAFE\u0301 strasse": [3], "full": [3], "caf": [], "caf*": [],
    "NOT": [4], "NEAR(a b)": [4], '"foo': [4], "cafe OR cafeteria": [], "terms:cafe": [],
    "привет": [5], "🎉": [5], "हिन्दी": [5], "हिन": [], "สวัสดี": [5],
    "": [], '" * ( \x00 \ud800': [],
}  # fmt: skip


async def quiet(start):
    harness = await start()
    harness.model.script = lambda request: ["ok"]
    return harness


def snippets(reader, text, **options):
    return [hit["snippet"] for hit in reader.search(text, **options)["items"]]


def indexed(harness, term):
    return harness.sql("SELECT rowid FROM search_index(?)", term)


@pytest.mark.parametrize("wait", [0, DELAY], ids=["not indexed yet", "indexed"])
async def test_words_are_found_in_any_script_and_are_never_syntax(start, reader, wait):
    harness = await quiet(start)
    for text in TEXTS:
        await harness.person("ada").says(text)
    await harness.clock.advance(wait)
    assert bool(indexed(harness, "회의")) == bool(wait)
    for query, numbers in FINDS.items():
        assert snippets(reader, query) == [TEXTS[n] for n in reversed(numbers)], query


async def test_pages_run_from_new_entries_on_into_the_index(start, reader, monkeypatch):
    monkeypatch.setattr(search_index, "BATCH_CHARACTERS", 1)
    harness = await quiet(start)
    for number, name in enumerate(["ada", "bob", "ada"]):
        await harness.clock.advance(DELAY)
        receipt = await harness.person(name).says(f"note {number}")
    first = reader.search("note", limit=2)
    assert [hit["snippet"] for hit in first["items"]] == ["note 2", "note 1"]
    assert snippets(reader, "note", before=first["next"]) == ["note 0"]
    assert snippets(reader, "note", session=receipt.session_key) == ["note 2", "note 0"]


async def test_a_backlog_is_indexed_to_its_end(start):
    harness = await quiet(start)
    await harness.person("ada").says("long " * 30_000)
    people = [harness.person(f"p{number}") for number in range(search_index.BATCH_ENTRIES)]
    await asyncio.gather(*(harness.gateway.receive(person.message("many")) for person in people))
    await harness.clock.advance(DELAY)
    assert len(indexed(harness, "ok")) == len(people) + 1


async def test_a_snippet_shows_the_word_as_it_was_written(start, reader):
    await (await quiet(start)).person("ada").says(f"Großbahn {'ßß ' * 200}Größe{' end' * 200}")
    [hit] = reader.search("GROSSE")["items"]
    assert hit["matched"] == ["Größe"]
    assert hit["snippet"].startswith("…ßß ") and "ßß Größe end" in hit["snippet"]
    with pytest.raises(InvalidRequest, match="1,000 characters"):
        reader.search("x" * 1001)


async def test_text_that_an_entry_gets_after_a_slow_download_is_found(start, reader):
    harness = await quiet(start)
    harness.channel.files["f"] = OSError("later")
    await harness.person("ada").says("", attachments=[Attachment(ref="f", mime="image/png")])
    await harness.clock.advance(DELAY)
    assert harness.sql("SELECT id FROM search_backlog") == [1]
    await harness.clock.advance(1000)
    [snippet] = snippets(reader, "missing")
    assert snippet.endswith("the download failed 3 times]")
    await harness.clock.advance(DELAY)
    assert (indexed(harness, "missing"), harness.sql("SELECT id FROM search_backlog")) == ([1], [])


async def test_words_taken_out_leave_the_index_and_new_ones_enter(start, reader):
    harness = await quiet(start)
    for text in ("zebra 비밀", "quokka", "stays"):
        await harness.person("ada").says(text)
    await harness.clock.advance(DELAY)

    async def rewrite(connection):
        async with connection.transaction():
            await unindex(connection, [1])
            await connection.rows("DELETE FROM transcript WHERE id = 1")
            await unindex(connection, [3], reindex=True)
            await unindex(connection, [3], reindex=True)
            await connection.rows("UPDATE transcript SET content = 'erased' WHERE id = 3")
        while await merge_some_of_index(connection):
            pass
        await connection.rows("INSERT INTO search_index (search_index) VALUES ('integrity-check')")

    await harness.gateway._engine.read(rewrite)
    pages = b"".join(harness.sql("SELECT block FROM search_index_data"))
    assert [w for w in ("zebra", "비밀", "quokka", "stays") if w.encode() in pages] == ["stays"]
    assert snippets(reader, "erased") == ["erased"]
    await harness.person("ada").says("more")
    await harness.clock.advance(DELAY)
    assert indexed(harness, "erased") == [3]
