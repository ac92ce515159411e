"""What the steps behind an answer need, and what they spell out that was true of the old data only."""
