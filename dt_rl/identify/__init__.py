"""`dt-rl identify`: measure how an arm responds to commands, and write that as its `model`."""
