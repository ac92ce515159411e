"""Which file, sheet and line each row of a loaded table came from."""
