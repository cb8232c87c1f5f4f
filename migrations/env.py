"""Runs the migrations in one transaction, so a crash leaves the old schema whole."""

from collections.abc import Sequence
from typing import Any

from alembic import context
from sqlalchemy import URL, NullPool, create_engine

from openclaw_store.store.tables import SEARCH_INDEX, metadata
from openclaw_store.store.views import VIEWS

path = context.config.attributes.get("database") or context.get_x_argument(as_dictionary=True)["db"]
url = URL.create("sqlite", database=str(path))

with create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT").connect() as connection:
    connection.exec_driver_sql("BEGIN IMMEDIATE")
    context.configure(
        connection,
        target_metadata=metadata,
        render_as_batch=True,
        include_name=lambda name, kind, parents: kind != "table" or name in metadata.tables,
    )
    for view in VIEWS:
        connection.exec_driver_sql(f"DROP VIEW IF EXISTS {view.name}")
    highest_ids: Sequence[Any] = ()
    if connection.exec_driver_sql("PRAGMA table_info(sqlite_sequence)").all():
        highest_ids = connection.exec_driver_sql("SELECT name, seq FROM sqlite_sequence").all()
    context.run_migrations()
    for name, seq in highest_ids:  # Rebuilding a table forgets the ids of its deleted rows.
        connection.exec_driver_sql("INSERT INTO sqlite_sequence VALUES (?, ?)", (name, seq))
    connection.exec_driver_sql(
        "DELETE FROM sqlite_sequence WHERE rowid NOT IN "
        "(SELECT first FROM (SELECT rowid AS first, max(seq) FROM sqlite_sequence GROUP BY name))"
    )
    connection.exec_driver_sql(SEARCH_INDEX)
    for view in VIEWS:
        connection.exec_driver_sql(view.ddl)
    connection.exec_driver_sql("COMMIT")
