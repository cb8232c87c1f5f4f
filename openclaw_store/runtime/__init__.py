"""The gateway's moving parts: what feeds events to the coordinator and carries out its effects."""
