"""Applying edits of the config's files to a running gateway."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

from openclaw_store.clock import SECOND, Clock
from openclaw_store.config import Config, LoadedConfig
from openclaw_store.errors import ConfigError

log = logging.getLogger(__name__)


async def follow_edits(
    loaded: LoadedConfig,
    load: Callable[[], LoadedConfig],
    apply: Callable[[Config], None],
    clock: Clock,
) -> None:
    # A watch on the folder would hear every write to the database, which is usually beside them.
    stamps = _stamps(loaded.files)
    while loaded.files and loaded.config.gateway.reload.mode != "off":
        await clock.sleep(SECOND)
        if (latest := _stamps(loaded.files)) == stamps:
            continue
        stamps = latest
        if None in latest:
            continue  # An editor is replacing it, and the defaults must not apply meanwhile.
        try:
            edited = load()
            apply(edited.config)
        except ConfigError as error:
            log.error("The running config stays, as the edited one cannot be used. %s", error)
            continue
        for warning in edited.warnings:
            if warning not in loaded.warnings:
                log.warning("%s", warning)
        log.info("Applied the edited config. Connections and ports change at the next start.")
        loaded = edited


def _stamps(files: Iterable[Path]) -> list[tuple[int, int, int] | None]:
    return [_stamp(file) for file in files]


def _stamp(file: Path) -> tuple[int, int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
