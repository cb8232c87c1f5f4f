"""One module per provider protocol."""
