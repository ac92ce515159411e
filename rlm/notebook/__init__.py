"""Notebooks: the kernel that attaches to a session, and the agent's views inside a user's own kernel."""
