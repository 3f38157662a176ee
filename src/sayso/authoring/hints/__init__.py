"""The lint for a server's hints, and suggestions for those that it lacks."""
