"""Tables as Dask DataFrames: loading them, and summarising them."""
