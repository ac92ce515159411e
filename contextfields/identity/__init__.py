"""Tells whether an input is the same as before, and how it differs."""
