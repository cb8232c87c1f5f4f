"""Alembic migrations. The wheel carries them as `openclaw_store_migrations`."""
