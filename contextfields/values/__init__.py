"""The values that an input can become, other than a DataFrame or text, and how they are stored."""
