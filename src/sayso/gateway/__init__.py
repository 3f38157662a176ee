"""The proxy between clients and servers."""
