"""Wrappers for the official MCP SDK's client and servers."""
