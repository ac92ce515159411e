"""Catches code that runs and is wrong."""
