"""Builds a typed table from the cells that a format gives, in memory or on disk."""
