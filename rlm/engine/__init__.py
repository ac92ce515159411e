"""The async core: an open session, its kernel, and the loop of one run."""
