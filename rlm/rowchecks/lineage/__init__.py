"""Which input rows a value was made from, and what became of the rest."""
