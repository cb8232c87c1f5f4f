from contextlib import closing

import pytest

from openclaw_store.store.copies import read_only
from tests.simulation.traffic import random_story


@pytest.mark.parametrize("seed", [*range(10), 456, 1860, 3758, 8322])
def test_the_promise_holds_under_random_traffic_and_faults(play, seed):
    assert play(random_story, seed).counts["commits"] > 0


def test_the_same_seed_gives_the_same_database(play):
    def dump(seed):
        with closing(read_only(play(random_story, seed).database)) as database:
            return list(database.iterdump())

    assert dump(100) == dump(100) != dump(101)
