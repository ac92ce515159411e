"""The side that lives inside the kernel. The host imports none of it."""
