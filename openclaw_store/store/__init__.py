"""The SQLite file: tables, views, the one writer, and what the gateway loads."""
