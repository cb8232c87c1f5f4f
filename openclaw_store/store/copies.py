"""A whole, checked copy of a database, which may be in use."""

import os
import tempfile
from contextlib import closing
from pathlib import Path

from openclaw_store.errors import StoreError
from openclaw_store.store.files import read_only, sync_folder


def copy_database(source: Path, target: Path) -> None:
    """`target` appears only once it is complete, verified and synced."""
    descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=f"{target.name}.", suffix=".part")
    draft = Path(name)
    try:
        with closing(read_only(source)) as database:
            database.execute("VACUUM INTO ?", [name])
        with closing(read_only(draft)) as copy:
            [(verdict,)] = copy.execute("PRAGMA integrity_check(1)")
        if verdict != "ok":
            raise StoreError(f"The copy of {source} is damaged ({verdict}). Check the disk.")
        os.fsync(descriptor)
        draft.replace(target)
        sync_folder(target.parent)
    finally:
        os.close(descriptor)
        draft.unlink(missing_ok=True)
