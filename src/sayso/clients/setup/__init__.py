"""What `sayso setup` finds, changes and takes back."""
