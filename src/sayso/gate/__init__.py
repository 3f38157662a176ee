"""The one way to a tool: decide, ask, record."""
