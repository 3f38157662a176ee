"""Everything that sayso reads from disk or keeps there."""
