"""The environment variables that say how to reach the network."""

# Each names a file of certificate authorities, to be trusted beside the system's.
AUTHORITY_VARIABLES = ("NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
# These are OpenSSL's own, and take the place of the system's authorities.
OPENSSL_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR")
_PROXY_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY")

NETWORK_VARIABLES = (
    *_PROXY_VARIABLES,
    *(name.lower() for name in _PROXY_VARIABLES),
    *OPENSSL_VARIABLES,
    *AUTHORITY_VARIABLES,
)
