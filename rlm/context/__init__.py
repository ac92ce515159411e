"""The prompt as a bounded reading of the journal."""
