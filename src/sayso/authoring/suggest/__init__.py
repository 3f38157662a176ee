"""Rules for what a person keeps approving."""
