"""The places where a person answers a question."""
