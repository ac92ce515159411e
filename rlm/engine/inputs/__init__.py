"""Loads the inputs that a caller gives, summarises them, and hands them to the kernel."""
