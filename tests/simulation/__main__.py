"""Play many seeds: `python -m tests.simulation --seeds 10000`. Exits 1 if any fails."""

import argparse
import gc
import multiprocessing
import os
import sys
import tempfile
import time
import traceback
from collections import Counter
from functools import partial
from pathlib import Path

from openclaw_store.store.schema import prepare
from tests.simulation.traffic import random_story
from tests.simulation.world import BrokenPromise, World

PATH_LENGTH = 100
"""Prompts name attachments by path, so its length must not differ between two plays of a seed."""


def play(template, seed):
    """The seed, its counts, and what went wrong."""
    database = Path(f"{template.parent}/{os.getpid()}".ljust(PATH_LENGTH, "_"))
    try:
        return seed, World(database, seed).play(template, random_story).counts, None
    except BrokenPromise as broken:
        return seed, {}, str(broken)
    except Exception:
        return seed, {}, traceback.format_exc()


def main():
    parser = argparse.ArgumentParser("python -m tests.simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=100, help="how many to play")
    parser.add_argument("--first", type=int, default=0, help="the seed to begin with")
    parser.add_argument("--seconds", type=float, help="stop early, after this long")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes to use")
    parser.add_argument("--folder", help="where the databases go; /dev/shm is quickest")
    options = parser.parse_args()

    totals, began = Counter(seeds=0, failed=0), time.monotonic()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        prepare(template := Path(folder, "template.db"))
        gc.freeze()
        seeds = range(options.first, options.first + options.seeds)
        with multiprocessing.get_context("fork").Pool(options.jobs) as pool:
            for seed, counts, failure in pool.imap(partial(play, template), seeds):
                totals.update(counts, seeds=1, failed=int(failure is not None))
                if failure:
                    print(f"Seed {seed} failed; replay it with --first {seed} --seeds 1")
                    print(failure, end="\n\n", flush=True)
                if options.seconds and time.monotonic() - began > options.seconds:
                    break
    print(", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in totals.items()))
    return 1 if totals["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
