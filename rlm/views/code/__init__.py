"""A session's code, read from its journal: the cells, their statements, and what each builds on."""
