"""What a driver is asked to do, and how it answers. Each driver runs in its system's own environment."""

from __future__ import annotations

import json
import sys
import time

TYPE_CHECKING = False  # Importing `typing` would count as the system's start-up time.
if TYPE_CHECKING:
    from typing import Any

    from pandas import DataFrame

TASK = "Work through the ledger."
KEY = "scripted-key"


class Job:
    def __init__(self) -> None:
        given = json.loads(sys.argv[1])
        self.url: str = given["url"]
        self.route: str = given["route"]
        self.steps: int = given["steps"]
        self._rows: int = given["rows"]
        if given["guarded"]:
            sys.addaudithook(_only_loopback)

    def begin(self) -> dict[str, DataFrame]:
        """The inputs. The clock of the hand-over starts once they are in memory."""
        inputs = {"ledger": ledger(self._rows)} if self._rows else {}
        print(json.dumps({"began": time.monotonic()}), flush=True)
        return inputs

    def finish(self, answer: object) -> None:
        print(json.dumps({"answer": str(answer)}), flush=True)


def ledger(rows: int) -> DataFrame:
    """Eight columns, about 90 bytes a row, with text in pandas' default type."""
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(0)

    def text(pattern: str, distinct: int) -> Any:
        return pd.array([pattern.format(n) for n in range(distinct)], "str").take(whole(distinct))

    def whole(below: int) -> Any:
        return random.integers(below, size=rows)

    columns = {
        "id": np.arange(rows),
        "day": np.datetime64("2025-01-01", "us") + whole(365).astype("timedelta64[D]"),
        "vendor": text("Vendor {:05} Ltd", 20_000),
        "department": text("Dept {:03}", 40),
        "currency": text("C{:02}", 5),
        "cents": whole(1_000_000),
        "quantity": whole(50),
        "rate": whole(1000) / 8,
    }
    return pd.DataFrame(columns, copy=False)


def _only_loopback(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1", "localhost", None):
        print(json.dumps({"stray": str(host)}), flush=True)  # The error alone might be swallowed.
        raise PermissionError(f"The benchmark allows no connection to {host}.")
