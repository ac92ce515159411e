"""One reader for each kind of file. Libraries parse; `inference` decides what the cells mean."""
