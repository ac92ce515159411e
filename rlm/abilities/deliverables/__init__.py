"""What a run leaves behind: saved files and work notes."""
