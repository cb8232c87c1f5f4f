"""The state machine of a session, and the coordinator that commits its steps."""
