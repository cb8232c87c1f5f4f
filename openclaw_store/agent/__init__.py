"""Runs: the agent, model and tool protocols, and the built-in tool loop."""
