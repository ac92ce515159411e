"""Live databases. The connection stays on the host, and the kernel gets only the results of queries."""
