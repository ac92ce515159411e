"""A run laid out for people: in a terminal, a page or a notebook."""
