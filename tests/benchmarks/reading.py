"""What the API, the Control UI and the commands ask of a large database."""

from statistics import median

from openclaw_store.reading import Reader
from tests.benchmarks.fill import key_of
from tests.benchmarks.measuring import Figure, Stopwatch

LIMIT_MS = 100


def questions(reader):
    key, cursor = key_of(7), reader.sessions(limit=5000)["next"]
    keys = [key_of(number) for number in range(50)]
    return {
        "sessions": reader.sessions,
        "sessions, page 100": lambda: reader.sessions(before=cursor),
        "sessions, running": lambda: reader.sessions(state="running"),
        "session": lambda: reader.session(key),
        "previews": lambda: reader.previews(keys),
        "transcript": lambda: reader.transcript(key),
        "transcript, from the start": lambda: reader.transcript(key, after=0),
        "messages": reader.messages,
        "messages of a session": lambda: reader.messages(session=key),
        "messages, failed": lambda: reader.messages(status="failed"),
        "messages, running": lambda: reader.messages(status="running"),
        "messages of a chat": lambda: reader.messages(conversation="u7"),
        "queue": reader.queue,
        "queue of a session": lambda: reader.queue(session=key),
        "history": reader.history,
        "runs of a session": lambda: reader.runs(session=key),
        "runs, failed": lambda: reader.runs(status="failed"),
        "runs, running": lambda: reader.runs(status="running"),
        "outbox, failed": lambda: reader.outbox(status="failed"),
        "outbox, pending": lambda: reader.outbox(status="pending"),
        "outbox of a chat": lambda: reader.outbox(conversation="u7", after=0),
        "outbox of local clients": lambda: reader.outbox(channel="local", after=0),
        "transitions": lambda: reader.transitions(session=key),
        "pairings": reader.pairings,
        "usage by day": reader.usage,
        "usage by model": lambda: reader.usage(by="model"),
        "usage by session": lambda: reader.usage(by="session"),
        "usage by sender": lambda: reader.usage(by="sender"),
        "usage of a session": lambda: reader.usage(session=key),
        "counts": reader.counts,
        "trace": lambda: reader.trace(1000),
        "search, common word": lambda: reader.search("the"),
        "search, common and rare": lambda: reader.search("the and w19999"),
        "search, absent": lambda: reader.search("the w900 w901 w902"),
        "search, Korean": lambda: reader.search("회의"),
        "search, Japanese": lambda: reader.search("明日の会議"),
        "search in a session": lambda: reader.search("the", session=key),
    }


def _cpu_ms(ask):
    with Stopwatch() as took:
        ask()
    return took.cpu_ms


async def reading(bench):
    """Each list, page, trace and search of the reader, in the large database."""
    for name, ask in questions(Reader(await bench.large_database())).items():
        limit = 50 if name == "usage by session" else LIMIT_MS
        yield Figure(name, median(_cpu_ms(ask) for _ in range(3)), "CPU ms", at_most=limit)
