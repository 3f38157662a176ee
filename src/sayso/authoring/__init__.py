"""Help for people who write rules and hints."""
