"""Row checks: follows what steps do to rows, and notices what a careful reviewer would.

`instrument` makes a step report each value that it computes, and `watcher` gives that value a trace, by the
rules in `plain`, `frames` and `queries`. What those look for is in `checks`. `accounts` reads the trace of a
value that is handed over.
"""
