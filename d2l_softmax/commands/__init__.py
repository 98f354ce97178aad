"""One file a command: its function, and the result that it returns."""
