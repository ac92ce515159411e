"""SQLite takes a quoted name that it does not know for text, so that `sum("Net Amt")` comes to 0."""

import sqlite3


def require_known_names(database: sqlite3.Connection, query: str) -> None:
    """Raises SQLite's own error for one that can only be meant as a column. `status = "paid"` may stay."""
    if '"' not in query:
        return
    import sqlglot
    from sqlglot import exp

    try:
        tree = sqlglot.parse_one(query, "sqlite")
    except sqlglot.errors.SqlglotError:
        return  # SQLite has the last word on its syntax.
    computing = (exp.Sum, exp.Avg, exp.Min, exp.Max, exp.Count, exp.Distinct, exp.Cast, exp.Round, exp.Abs)
    computing += (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg, exp.Group, exp.Ordered)  # type: ignore[assignment]
    names = [
        column.this
        for column in tree.find_all(exp.Column)
        if isinstance(column.parent, computing)
        or (column.arg_key == "this" and isinstance(column.parent, exp.Predicate | exp.Coalesce))
        or (column.arg_key == "expressions" and isinstance(column.parent, exp.Select))
    ]
    strict = query
    for name in sorted((one for one in names if "start" in one.meta), key=lambda one: -one.meta["start"]):
        start, end = name.meta["start"], name.meta["end"] + 1
        if query[start] == '"':  # In backticks it is never text.
            strict = f"{strict[:start]}`{name.name.replace('`', '``')}`{strict[end:]}"
    if strict != query:
        database.execute(f"EXPLAIN {strict}").close()
