"""PDF, Word and HTML: their text by page, and their tables as cells of text."""
