"""The home, the tiers of files, folder trust and reloading."""
