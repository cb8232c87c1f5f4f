"""Applying edits of the config's files to a running gateway."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

from openclaw_store import Config, GatewayError, LoadedConfig
from openclaw_store.clock import SECOND, Clock

log = logging.getLogger(__name__)


async def follow_edits(
    loaded: LoadedConfig,
    load: Callable[[], LoadedConfig],
    apply: Callable[[Config], None],
    clock: Clock,
) -> None:
    # A watch on the folder would hear every write to the database, which is usually beside them.
    applied = latest = _stamps(loaded.files)
    reported = None
    while loaded.config.gateway.reload.mode != "off":
        await clock.sleep(SECOND)
        before, latest = latest, _stamps(loaded.files)
        if latest == applied:
            continue
        # An editor may be replacing a file that has just gone. Without the main one, the
        # defaults would apply.
        if latest[0] is None or (None in latest and latest != before):
            continue
        try:
            edited = load()
            apply(edited.config)
        except GatewayError as error:
            # The cure may be in a file that only the edit names, so each second tries again.
            if reported != (latest, str(error)):
                log.error("The running config stays, as the edited one cannot be used. %s", error)
            reported = (latest, str(error))
            continue
        for warning in edited.warnings:
            if warning not in loaded.warnings:
                log.warning("%s", warning)
        log.info("Applied the edited config. Connections and ports change at the next start.")
        loaded, applied = edited, latest


def _stamps(files: Iterable[Path]) -> list[tuple[int, int, int] | None]:
    return [_stamp(file) for file in files]


def _stamp(file: Path) -> tuple[int, int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
