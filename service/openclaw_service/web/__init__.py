"""The HTTP API and the Control UI."""
