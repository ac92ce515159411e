"""Where a row came from."""

from typing import Any

from contextfields.errors import InputError


def source(rows: Any) -> Any:
    raise InputError("These rows cannot be traced to a loaded file.")
