"""SQL over variables and database files, through DuckDB."""
