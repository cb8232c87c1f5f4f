"""An epilogue: someone is erased while their work and other people's is under way.

It comes after the other checks, which count on rows that an erasure deletes.
"""

import asyncio

from openclaw_store.reading.invariants import violations
from tests.simulation import checks
from tests.simulation.witness import tags_in

_TEXTS = """
SELECT text FROM messages UNION ALL SELECT content || ' ' || ifnull(prompt, '') FROM transcript
UNION ALL SELECT text FROM outbox UNION ALL SELECT text FROM schedules
"""


async def erase_someone_at_work(world):
    pick, witness, gateway = world.random.choice, world.witness, world.process.gateway
    world.disk.kill_at = None
    for _ in range(4):
        hint, group = pick(["", "tools", "money", "later"]), pick([None, "club"])
        world.say(hint, who=pick(["bob", "bob", "ada"]), group=group, mentioned=True)
        await asyncio.sleep(pick([0.05, 0.3, 0.7]))
    theirs = {tag for tag in witness.receipts if witness.senders.get(tag) == ("keyed", "bob")}
    theirs -= world.staff.labels.keys()  # Staff wrote those words first.
    if not theirs:
        return
    await gateway.controls.erase(sender="keyed:bob")
    world.counts["erasures"] += 1
    await asyncio.sleep(30)

    left = theirs.intersection(tags_in(" ".join(filter(None, world.sql(_TEXTS)))))
    witness.require(not left, "an erased person's words are gone", left)
    for table in ("approvals", "schedules"):
        query = f"SELECT id FROM {table} WHERE channel = 'keyed' AND sender_id = 'bob'"
        rows = world.sql(query + " AND by_person" * (table == "schedules"))
        witness.require(not rows, "an erased person's waits are gone", table, rows)
    busy = world.sql("SELECT key FROM sessions WHERE state <> 'idle'")
    witness.require(not busy, "all work is finished after an erasure", busy)
    for violation in violations(world.reader):
        witness.require(False, "the invariants hold after an erasure", str(violation))
    await checks.cache_equals_disk(world, gateway)
