"""One module per chat platform. Each only translates."""
