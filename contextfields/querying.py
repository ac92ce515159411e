"""SQL over variables."""

import sys
from collections.abc import Mapping
from typing import Any

from contextfields.kinds import is_table


def sql(query: str, namespace: Mapping[str, object] | None = None) -> Any:
    import duckdb

    if namespace is None:
        namespace = {**sys._getframe(1).f_globals, **sys._getframe(1).f_locals}
    connection = duckdb.connect()
    for name, value in namespace.items():
        if is_table(value):
            connection.register(name, value)
    return connection.sql(query).df()
