"""The pure state machine of a session: events in, rows and effects out. It does no I/O."""
