import pytest

from tests.simulation.world import World


@pytest.fixture
def play(tmp_path, empty_database):
    """`play(story)` gives the world at the end of the story, or raises `BrokenPromise`."""

    def play(story, seed=0, kill_at=None):
        world = World(tmp_path / "gateway.db", seed)
        world.disk.kill_at = kill_at
        return world.play(empty_database, story)

    return play
