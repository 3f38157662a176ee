"""Servers that run as child processes."""
