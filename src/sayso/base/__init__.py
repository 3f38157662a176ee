"""What every part uses: errors, the log, text, files and the wire format."""
