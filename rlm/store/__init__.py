"""Where sessions live on disk."""
