"""Reads a folder as tables or as documents."""
