"""The kernel's side of those kernel functions that need one. The host imports none of it."""
