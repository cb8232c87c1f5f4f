"""The `openclaw-store` command."""
