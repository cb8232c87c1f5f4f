"""Steps that wait for a time or a person. Each tells the witness what it asks, and what it got."""

from datetime import UTC, datetime, timedelta

from openclaw_store.clock import MINUTE, SECOND
from tests.simulation.timetable import Plan

PATIENCE = 10 * SECOND
"""At the end, a schedule that is due sooner than this is left to fire."""


def iso(instant):
    return (datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=instant)).isoformat()


def schedule(world, to, chat_type, kind, timing, hint="", *, times=1):
    """Through the library, asked for that many `times` with one id."""
    tag, at = world.witness.new_tag(to), world.clock.now() + 2 * SECOND
    arguments, world.timetable.plans[tag] = {
        "at": ({"at": iso(at)}, Plan(at=at)),
        "after": ({"after_ms": 700}, Plan(after=700)),
        "every": ({"every_ms": 2500}, Plan(period=2500)),
        "cron": ({"cron": "*/3 * * * * *"}, Plan(period=3 * SECOND, by_clock=True)),
        "hourly": (
            {"cron": "@hourly", "tz": "Asia/Seoul"},
            Plan(period=60 * MINUTE, by_clock=True),
        ),
    }[timing]

    async def add(gateway):
        text = f"{tag} {hint}".strip()
        added = await gateway.schedule(
            text, to, kind=kind, chat_type=chat_type, id=tag, **arguments
        )
        world.timetable.confirmed(tag, added.id)

    for _ in range(times):
        world.operate(add)


def cancel_schedule(world, number):
    async def cancel(gateway):
        await gateway.controls.cancel_schedule(number)
        world.timetable.cancelled(number)

    world.operate(cancel)


def decide(world, number, verdict, means="control", who="ada", on="keyed"):
    """`verdict` is `approve` or `deny`. In a chat, only an owner's counts."""
    if verdict == "approve" and (means == "control" or world.is_owner(on, who)):
        world.staff.approved.add(number)

    async def control(gateway):
        await getattr(gateway.controls, f"{verdict}_call")(number)
        if verdict == "deny":
            world.staff.refused.add(number)

    if means == "control":
        world.operate(control)
    elif means == "command":
        world.say(f"/{verdict} {number}", who=who, on=on)
    else:
        world.say(who=who, on=on, choice=f"{verdict}:{number}")


def stop(world, key):
    """It withdraws the requests that were made before it and that nobody has approved."""
    query = "SELECT id FROM approvals WHERE session_key = ?"
    requests = set(world.sql(query, key))

    async def control(gateway):
        await gateway.controls.stop(key)
        world.staff.refused |= requests

    world.operate(control)


def take_over(world, key, length=None):
    async def control(gateway):
        with world.staff.taking_over(key, length):
            await gateway.controls.take_over(key, minutes=length and length / MINUTE)

    world.operate(control)


def release(world, key):
    async def control(gateway):
        world.staff.releasing(key)
        await gateway.controls.release(key)

    world.operate(control)


def block(world, *person):
    async def control(gateway):
        with world.staff.removing(person, blocks=True):
            await gateway.controls.block(*person)

    world.operate(control)


def unblock(world, *person):
    async def control(gateway):
        world.staff.unblocking(person)
        await gateway.controls.unblock(*person)

    world.operate(control)


def revoke(world, *person):
    async def control(gateway):
        with world.staff.removing(person, blocks=False):
            await gateway.controls.revoke(*person)

    world.operate(control)


def end_open_waits(world):
    """End what would otherwise wait for ever. What is overdue is left for the gateway to meet."""
    now = world.clock.now()
    for number in world.sql(
        "SELECT id FROM schedules WHERE status = 'active' AND kind <> 'heartbeat'"
        " AND next_at > ?1 AND (ifnull(every_ms, cron) NOT NULL OR next_at > ?1 + ?2)",
        now,
        PATIENCE,
    ):
        cancel_schedule(world, number)
    query = "SELECT id FROM approvals WHERE status = 'pending' AND expires_at > ?"
    for number in world.sql(query, now + MINUTE):
        decide(world, number, "deny")
    query = (
        "SELECT key FROM sessions WHERE taken_over_by NOT NULL AND ifnull(taken_over_until > ?, 1)"
    )
    for key in world.sql(query, now + MINUTE):
        release(world, key)
