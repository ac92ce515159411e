"""A kernel on this machine."""
