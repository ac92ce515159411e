"""Small tools that know nothing of files or formats."""
