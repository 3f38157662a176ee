"""Processes, pipes and HTTP."""
