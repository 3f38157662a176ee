"""Clients' own permissions, as sayso's rules. A rule may allow less than its source did, and never more."""
