"""The tools of MCP servers. Import it only when a config names one: the SDK is slow to load."""

from openclaw_service.mcp.tools import McpTools

__all__ = ["McpTools"]
