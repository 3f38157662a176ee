"""Logging in to a remote server."""
