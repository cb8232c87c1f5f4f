import pytest

from openclaw_store.errors import InvalidRequest

ENDLESS = "WITH RECURSIVE n (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n) "


def test_rows_come_back_up_to_the_limit_and_fit_json(reader):
    assert reader.sql(f"{ENDLESS} SELECT i, x'ff' AS b, 1e999 AS f FROM n", limit=2) == {
        "columns": ["i", "b", "f"],
        "rows": [[1, "ff", "inf"], [2, "ff", "inf"]],
        "truncated": True,
    }
    assert reader.sql("SELECT name FROM pragma_table_info('v_runs') LIMIT 1")["rows"] == [["id"]]


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM messages",
        "CREATE TEMP TABLE t (x)",
        "ATTACH '{new}' AS other",
        "VACUUM INTO '{new}'",
        "PRAGMA journal_mode = delete",
        "PRAGMA wal_checkpoint(TRUNCATE)",
    ],
)
def test_a_query_cannot_change_anything(reader, database, query):
    before, new = database.read_bytes(), database.with_name("new.db")
    with pytest.raises(InvalidRequest, match="can only read"):
        reader.sql(query.format(new=new))
    assert (database.read_bytes(), new.exists()) == (before, False)


@pytest.mark.parametrize(
    ("query", "told"),
    [
        ("SELEC 1", "syntax error"),
        ("SELECT * FROM chats", "no such table: chats. The views are .*v_exchanges, "),
        ("SELECT 1; SELECT 2", "one statement"),
        (" ", "no query"),
        ("SELECT load_extension('x')", "not authorized"),
        ("SELECT randomblob(900000000)", "bytes of memory"),
        ("SELECT zeroblob(33000000) FROM (VALUES (1), (2), (3))", "The result is over"),
    ],
)
def test_a_bad_query_is_told_why(reader, query, told):
    with pytest.raises(InvalidRequest, match=told):
        reader.sql(query)


@pytest.mark.parametrize(
    "query",
    [
        f"{ENDLESS} SELECT count(*) FROM n",
        "SELECT instr(hex(zeroblob(4000000)), hex(zeroblob(2000000)) || '1')",
    ],
)
def test_a_slow_query_is_stopped_even_inside_one_function(reader, query):
    with pytest.raises(InvalidRequest, match=r"limit of 0\.05 s"):
        reader.sql(query, seconds=0.05)


@pytest.mark.parametrize(
    ("condition", "is_wrong"),
    [
        ("received_at > datetime('now', '-1 hour')", True),
        ("DATETIME('now','-1 day')<=m.received_at", True),
        ("received_at BETWEEN '2027-01-01 10:00' AND '2027-01-01 11:00'", True),
        ("scheduled_for < CURRENT_TIMESTAMP", True),
        ("received_at > unixepoch() - 3600", True),
        ("received_at > strftime('%s', 'now')", True),
        ("datetime(received_at) > datetime('now', '-1 hour')", False),
        ("datetime('now') > datetime(received_at) AND received_at > '2027-01-01T10:00'", False),
        ("received_at >= date('now', '-7 days')", False),
        ("received_at > strftime('%Y-%m-%dT%H:%M:%fZ', 'now')", False),
    ],
)
async def test_comparing_times_of_different_forms_is_pointed_out(
    start, reader, condition, is_wrong
):
    await start()
    answer = reader.sql(f"SELECT id FROM v_messages m WHERE {condition}")
    assert ("another form" in answer.get("warning", "")) == is_wrong
