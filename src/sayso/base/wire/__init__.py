"""MCP's messages as bytes: envelopes, framing and headers. Nothing here does I/O."""
