"""Judging logged calls again."""
