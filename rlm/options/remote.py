"""An input that lies on another machine."""

from __future__ import annotations

import os
from dataclasses import dataclass

from contextfields.options import Table
from rlm.errors import InputError


@dataclass(frozen=True)
class Remote:
    """An input that is already on the Jupyter Server's machine, and is loaded there.

    A relative path starts at the server's root folder. A `Table` also says how to read it.
    """

    path: str | os.PathLike[str] | Table

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike | Table) or self.path == "":
            raise InputError(f"Remote takes a path on the Jupyter Server, or a Table, not {self.path!r}.")
