"""Readings of a journal: results, steps, requests and reports. Nothing here writes one."""
