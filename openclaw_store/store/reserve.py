"""A file that holds disk space back, since even reading and deleting rows need some."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

LARGEST_RESERVE = 8 * 1024 * 1024


def reserve_of(database: Path) -> Path:
    return Path(f"{database.resolve()}.reserve")


def keep_reserve(database: Path) -> bool:
    """Set the space aside, if as much again stays free. False while the disk is too full."""
    reserve = reserve_of(database)
    if reserve.exists():
        return True
    size, free = _size_and_free(reserve)
    if free < 2 * size:
        return False
    # A file system that cannot set space aside still holds a database.
    with suppress(OSError):
        reserve.touch(0o600)
        with reserve.open("wb") as file:
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size)
            else:
                file.write(bytes(size))
    return True


def spend_reserve_if_full(database: Path) -> None:
    reserve = reserve_of(database)
    with suppress(OSError):
        size, free = _size_and_free(reserve)
        if free < size:
            reserve.unlink()


def _size_and_free(reserve: Path) -> tuple[int, int]:
    disk = shutil.disk_usage(reserve.parent)
    return min(LARGEST_RESERVE, disk.total // 6), disk.free
