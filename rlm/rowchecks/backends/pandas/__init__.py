"""What each pandas operation does to rows, and what can go wrong with it."""
