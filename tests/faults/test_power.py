"""A power cut: the image of a disk, copied while the gateway is frozen, has only what is synced."""

import asyncio
import multiprocessing
import os
import shutil
import signal
from contextlib import suppress

import pytest

from openclaw_store import File
from openclaw_store.store import connection
from openclaw_store.testing import Harness
from tests.faults.mounting import mounted, run_or_skip
from tests.maintenance.looking import assert_sound

processes = multiprocessing.get_context("fork")


async def take_messages(database, pipe, synchronous):
    connection.PRAGMAS["synchronous"] = synchronous
    async with Harness(database) as harness:
        photo = await harness.gateway.attach(File(b"photo", "image/png"))
        for number in range(10_000):
            await harness.gateway.receive(harness.person(f"p{number % 7}").message(str(number)))
            pipe.send((str(number), photo.ref))


def cut_the_power(folder, empty_database, after, synchronous):
    """The image at the cut, and what had been acknowledged by then."""
    image, cut = folder / "disk.img", folder / "cut.img"
    run_or_skip("mkfs.ext4", "-q", image, "48M")
    with mounted(folder / "before", "-o", "loop,commit=600", image) as disk:
        database = shutil.copy(empty_database, disk / "gateway.db")
        run_or_skip("sync", database, disk)
        ours, theirs = processes.Pipe(duplex=False)
        process = processes.Process(
            target=lambda: asyncio.run(take_messages(database, theirs, synchronous))
        )
        process.start()
        theirs.close()
        try:
            acknowledged = [ours.recv() for _ in range(after)]
            os.kill(process.pid, signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
            shutil.copy(image, cut)
        finally:
            process.kill()
            process.join()
        with ours, suppress(EOFError):
            while True:
                acknowledged.append(ours.recv())
    return cut, dict(acknowledged)


@pytest.mark.parametrize("after", [1, 40, 150])
async def test_a_power_cut_loses_nothing_that_was_acknowledged(tmp_path, empty_database, after):
    synchronous = connection.PRAGMAS["synchronous"]
    cut, acknowledged = cut_the_power(tmp_path, empty_database, after, synchronous)
    with mounted(tmp_path / "after", "-o", "loop", cut) as disk:
        async with Harness(disk / "gateway.db") as harness:
            await harness.clock.advance(60_000)
            assert acknowledged.keys() <= set(harness.sql("SELECT text FROM v_messages"))
            assert harness.gateway.health().sessions == {}
            assert (harness.gateway.files.folder / acknowledged["0"]).read_bytes() == b"photo"
        assert_sound(disk / "gateway.db")


async def test_without_syncing_the_same_cut_does_lose_messages(tmp_path, empty_database):
    cut, acknowledged = cut_the_power(tmp_path, empty_database, 10, 1)
    with mounted(tmp_path / "after", "-o", "loop", cut) as disk:
        (disk / "gateway.db.state").unlink(missing_ok=True)
        async with Harness(disk / "gateway.db") as harness:
            assert acknowledged.keys() - set(harness.sql("SELECT text FROM v_messages"))
