import pytest

from openclaw_store import Usage
from openclaw_store.clock import DAY


@pytest.fixture
async def spent(start):
    harness = await start()
    days = [
        {"ada": Usage(10, cost=3.0), "bob": Usage(20, cost=1.0), "cy": Usage(10**9)},
        {"ada": Usage(10, cost=0.5), "bob": Usage(20, cost=1.0), "di": Usage(5)},
    ]
    for day in days:
        for name, usage in day.items():
            harness.model.will("Hi.", usage)
            await harness.person(name).says("hi")
        await harness.clock.advance(DAY)


@pytest.mark.parametrize("by", ["session", "sender"])
async def test_the_dearest_come_first_then_the_unpriced_by_tokens(spent, reader, by):
    def ranked(**asked):
        return [(row["key"].split(":")[-1], row["cost"]) for row in reader.usage(by=by, **asked)]

    assert ranked() == [("ada", 3.5), ("bob", 2), ("cy", None), ("di", None)]
    assert ranked(limit=2, offset=1) == [("bob", 2), ("cy", None)]
    assert ranked(since="2027-01-02") == [("bob", 1), ("ada", 0.5), ("di", None)]


async def test_a_sender_is_named(spent, reader):
    [row] = reader.usage(by="sender", limit=1)
    assert (row["key"], row["name"], row["calls"]) == ("memory:ada", "Ada", 2)
