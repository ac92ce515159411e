"""`cluster=`, `kernel=` and `Remote`, checked without importing what they switch on."""

from __future__ import annotations

import importlib.util
import os
import re
from dataclasses import dataclass

from contextfields.options import Table
from rlm.errors import InputError
from rlm_kernels.remote.address import JupyterServer


@dataclass(frozen=True)
class Remote:
    """An input that is already on the Jupyter Server's machine, and is loaded there.

    A relative path starts at the server's root folder. A `Table` also says how to read it.
    """

    path: str | os.PathLike[str] | Table

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike | Table) or self.path == "":
            raise InputError(f"Remote takes a path on the Jupyter Server, or a Table, not {self.path!r}.")


def accept_kernel(given: object) -> JupyterServer | str | None:
    if isinstance(given, str) and "://" in given:
        return JupyterServer(given)
    if isinstance(given, JupyterServer | None) or (
        isinstance(given, str) and re.fullmatch(r"[\w.-]+", given)
    ):
        return given
    # What was given is not repeated, since it may hold a token.
    raise InputError(
        "kernel must be a URL such as https://host:8888/, a JupyterServer or a kernelspec's name."
    )


def accept_cluster(given: object) -> str | None:
    if given is None:
        return None
    found = (
        re.fullmatch(r"(\w+://)?([\w.-]+|\[[\w:.]+\]):(\d{1,5})/?", given) if isinstance(given, str) else None
    )
    if not found or found[1] not in (None, "tcp://", "tls://") or not 0 < int(found[3]) < 2**16:
        raise InputError("cluster must be a Dask scheduler's address, such as tcp://host:8786.")
    return f"{found[1] or 'tcp://'}{found[2]}:{found[3]}"


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    for module in modules:
        try:
            found = importlib.util.find_spec(module)
        except ImportError:
            found = None
        if found is None:
            raise InputError(f"{purpose} needs {module}. Run: pip install 'rlm-jupyter[{extra}]'")
