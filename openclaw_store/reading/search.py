"""Full-text search: the index, and a scan of the entries that it does not cover yet."""

import heapq
import sqlite3
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate, groupby, islice
from operator import itemgetter

from openclaw_store.errors import InvalidRequest
from openclaw_store.reading.rows import Hit
from openclaw_store.reading.snapshot import select
from openclaw_store.store.terms import fold, fold_character, session_term, terms_in, words_in

MAX_QUERY_CHARACTERS = 1000
SNIPPET_CHARACTERS = 160
LEAD_CHARACTERS = 30
_HIGHEST_ID = 2**63 - 1

_SESSION = "SELECT 1 FROM sessions WHERE key = ?"
_IN_SESSION = "(:session IS NULL OR session_key = :session)"
_INDEXED = f"""SELECT id, content, 1
    FROM search_index CROSS JOIN transcript ON id = search_index.rowid
    WHERE search_index MATCH :match AND search_index.rowid < :before AND {_IN_SESSION}
    ORDER BY search_index.rowid DESC"""
_TAIL = f"""SELECT id, content, 0 FROM transcript
    WHERE id > (SELECT coalesce(max(last_id), 0) FROM search_progress) AND id < :before
    AND {_IN_SESSION} ORDER BY id DESC"""
_BACKLOG = f"""SELECT id, content, 0 FROM search_backlog CROSS JOIN transcript USING (id)
    WHERE id < :before AND {_IN_SESSION} ORDER BY id DESC"""


def search(
    database: sqlite3.Connection, text: str, session: str | None, before: int | None, limit: int
) -> list[Hit]:
    if len(text) > MAX_QUERY_CHARACTERS:
        raise InvalidRequest(f"A search may have up to {MAX_QUERY_CHARACTERS:,} characters.")
    if not (words := words_in(fold(text))):
        return []
    if session is not None and not select(database, _SESSION, session):
        return []
    before = _HIGHEST_ID if before is None else max(0, min(before, _HIGHEST_ID))
    hits = []
    for id in islice(_matching(database, words, session, before), limit):
        columns = "id, session_key, role, sender_id, created_at, content"
        [row] = select(database, f"SELECT {columns} FROM v_transcript WHERE id = ?", id)
        row["snippet"], row["matched"] = _snippet(row.pop("content"), words)
        hits.append(row)
    return hits


def _matching(
    database: sqlite3.Connection, words: list[str], session: str | None, before: int
) -> Iterator[int]:
    terms = terms_in(" ".join(words))
    # A term holds no ASCII punctuation, so nothing that was typed can close its quotes.
    quoted = [f'"{term}"' for term in (*terms, *([session_term(session)] if session else ()))]
    parameters = {"match": " ".join(quoted), "session": session, "before": before}
    sources = [database.execute(query, parameters) for query in (_TAIL, _BACKLOG, _INDEXED)]
    candidates = heapq.merge(*sources, key=itemgetter(0), reverse=True)
    for id, same in groupby(candidates, itemgetter(0)):
        _, content, has_terms = next(same)
        folded = fold(content)
        # The index has no positions, so it cannot tell that the pairs of a long word are adjacent.
        if all(word in folded for word in words) and (has_terms or terms <= terms_in(folded)):
            yield id


def _snippet(content: str, words: list[str]) -> tuple[str, list[str]]:
    text = unicodedata.normalize("NFC", " ".join(content.split()))
    folded = fold(text)
    spans = sorted(_span_of(word, folded) for word in words)
    if len(folded) != len(text):
        ends = list(accumulate(map(len, map(fold_character, text))))
        spans = [(bisect_right(ends, start), bisect_left(ends, end) + 1) for start, end in spans]
    start = max(0, spans[0][0] - LEAD_CHARACTERS)
    end = start + SNIPPET_CHARACTERS
    snippet = f"{'…' if start else ''}{text[start:end]}{'…' if end < len(text) else ''}"
    return snippet, [text[first:last] for first, last in spans if last <= end]


def _span_of(word: str, folded: str) -> tuple[int, int]:
    """The first place where it stands as a term, and not inside a longer word."""
    terms, first = terms_in(word), folded.find(word)
    start = first
    while start >= 0 and not terms <= terms_in(folded[max(0, start - 1) : start + len(word) + 1]):
        start = folded.find(word, start + 1)
    start = max(start, first)
    return start, start + len(word)
