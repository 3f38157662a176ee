"""What a call touches: the files that it reads and writes, and the hosts that it reaches."""
