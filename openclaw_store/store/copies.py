"""A whole, checked copy of a database, which may be in use."""

import os
from contextlib import closing
from functools import partial
from pathlib import Path

from openclaw_store.errors import StoreError
from openclaw_store.store.files import beside, pragma, read_only, sync_folder


def copy_database(source: Path, target: Path) -> None:
    """`target` appears only once it is complete, verified and synced. One at a time for each."""
    draft = beside(target, ".part")
    try:
        with open(draft, "wb", opener=partial(os.open, mode=0o600)) as file:
            with closing(read_only(source)) as database:
                database.execute("VACUUM INTO ?", [str(draft)])
            with closing(read_only(draft)) as copy:
                verdict = pragma(copy, "integrity_check(1)")
            if verdict != "ok":
                raise StoreError(f"The copy of {source} is damaged ({verdict}). Check the disk.")
            os.fsync(file.fileno())
        draft.replace(target)
        sync_folder(target.parent)
    finally:
        for left in (draft, beside(draft, "-journal")):
            left.unlink(missing_ok=True)
