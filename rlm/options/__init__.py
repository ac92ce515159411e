"""What users set: each option, and the values that options take."""
