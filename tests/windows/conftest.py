import os

# Elsewhere, test_under_wine.py runs them.
collect_ignore = [] if os.name == "nt" else ["native"]
