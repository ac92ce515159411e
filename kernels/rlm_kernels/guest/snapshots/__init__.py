"""Finds which variables a step changed, saves them, and restores them in a new kernel."""
