"""Configuration: its shape, its loading, and the precedence between its keys."""
