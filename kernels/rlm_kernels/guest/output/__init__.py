"""What a step shows: printed text, displayed values and errors."""
