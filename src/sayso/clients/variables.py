"""The variables in which a wrapped entry hands things to `sayso run`."""

# Every user of the machine can read a command line, so what may be secret travels in these.
HEADER_PREFIX = "SAYSO_HEADER_"
URL_VARIABLE = "SAYSO_URL"
# SAYSO_ENV_HOME is HOME for the server, and means nothing to sayso itself.
SERVER_PREFIX = "SAYSO_ENV_"
