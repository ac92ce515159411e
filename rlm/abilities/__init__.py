"""Everything that joins a run. `ability` and `handle` are the interface, and `registry` lists them."""
