"""Short stories for the narrow races that seeds have found."""

from contextlib import closing

from openclaw_store.engine import engine
from openclaw_store.store.files import read_only
from openclaw_store.values.inbound import Route
from tests.simulation import waiting
from tests.simulation.disk import failure


def outcomes(world):
    with closing(read_only(world.database)) as database:
        return [status for (status,) in database.execute("SELECT status FROM messages")]


def test_a_refused_message_fails_wherever_a_crash_comes(play):
    async def story(world):
        world.say("poison")

    for commit in range(1, play(story).counts["commits"]):
        assert outcomes(play(story, kill_at=(commit, "after"))) == ["failed"]


def test_a_message_that_overtakes_its_sessions_recovery_gets_one_run(play, monkeypatch):
    apply, refusals = engine._RecoverSession.apply, []

    def apply_unless_refused(request, tx):
        if refusals:
            raise failure(refusals.pop())
        apply(request, tx)

    async def story(world):
        world.say("money", who="eve")
        await world.wait(3000)
        refusals.extend(["SQLITE_IOERR"] * 6)
        world.kill()
        world.say(who="eve")

    monkeypatch.setattr(engine._RecoverSession, "apply", apply_unless_refused)
    world = play(story)
    assert (refusals, set(outcomes(world))) == ([], {"answered"})


def test_a_lack_of_file_descriptors_only_puts_housekeeping_off(play):
    async def story(world):
        world.say()
        await world.wait(3000)
        world.disk.fault = "EMFILE"
        await world.wait(20_000)

    assert play(story).counts["failed_writes"]


def test_a_firing_that_waited_for_the_disk_follows_a_clock_that_was_set_back(play):
    async def story(world):
        await world.wait(100)
        waiting.schedule(world, Route("keyed", "default", "ada"), "direct", "text", "at")
        await world.wait(1000)
        world.disk.fault = "SQLITE_FULL"
        await world.wait(1500)
        world.clock.offset -= 5000

    assert outcomes(play(story)) == ["answered"]
