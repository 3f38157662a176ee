"""Metrics, traces and the webhook, for an operator."""
