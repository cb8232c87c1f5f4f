import pytest
from alembic import command

from openclaw_store.reading import snapshot
from openclaw_store.store import schema
from openclaw_store.store.schema import REVISIONS

NEXT = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "next", "{head}"

def upgrade():
    for name in {tables}:
        with op.batch_alter_table(name, recreate="always") as table:
            place = None if name == "sessions" else "session_key"
            table.add_column(sa.Column("mood", sa.Text), insert_before=place)
    op.execute("{then}")
"""


@pytest.fixture
def release(tmp_path, monkeypatch):
    """`release(sql)` adds a revision that rebuilds tables and then runs that statement."""
    upgrade = command.upgrade

    def with_next(config, target):
        config.set_main_option("path_separator", "newline")
        config.set_main_option(
            "version_locations", f"openclaw_store_migrations:versions\n{tmp_path}"
        )
        upgrade(config, target)

    def release(then="SELECT 1", rebuilding=("sessions",)):
        (tmp_path / "next.py").write_text(
            NEXT.format(head=REVISIONS[-1], then=then, tables=rebuilding)
        )
        monkeypatch.setattr(command, "upgrade", with_next)
        for module in (schema, snapshot):
            monkeypatch.setattr(module, "REVISIONS", (*REVISIONS, "next"))

    return release
