"""The message pipeline, durable on SQLite."""
