"""Who is calling sayso over HTTP."""
