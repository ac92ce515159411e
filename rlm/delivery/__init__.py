"""Staged delivery: runs that wait for people, act on the outside world and leave files behind."""
