"""The tools of MCP servers, made into ordinary tools."""
