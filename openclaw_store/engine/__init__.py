"""The engine: applies events to sessions and commits the result."""
