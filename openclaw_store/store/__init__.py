"""The SQLite file: tables, views, the one writer, and the readers."""
