"""`draft`. The versions are kept on the host, so that they outlive the kernel."""

import itertools
import reprlib
import sys
from collections.abc import Iterator
from typing import Any

from rlm_kernels import codec, pickles
from rlm_kernels.guest import host

_DIFFERENCES = 20


class Draft:
    """draft(value, note="") keeps a candidate answer and returns its version."""

    def __call__(self, value: object, note: str = "") -> int:
        version = int(host.call("draft", value, str(note)))
        print(f"Draft {version} is kept.")
        return version

    def get(self, version: int) -> Any:
        """A copy of that version."""
        return host.call("_get_draft", version)

    def select(self, version: int) -> None:
        """Make that version the candidate again."""
        host.call("_select_draft", version)

    def compare(self, first: int, second: int) -> list[str]:
        """Where two versions differ."""
        found = list(itertools.islice(differences(self.get(first), self.get(second)), _DIFFERENCES + 1))
        return found if len(found) <= _DIFFERENCES else [*found[:-1], "and more; draft.get(n) gives each"]

    def __repr__(self) -> str:
        return "<kernel function draft>"

    def __reduce__(self) -> tuple[Any, ...]:
        return pickles.rebuild, ("given", "draft")


draft = Draft()


def differences(old: Any, new: Any, path: str = "value") -> Iterator[str]:
    if codec.encode(old) == codec.encode(new):
        return
    before, after = _parts(old), _parts(new)
    if before is None or after is None or type(old) is not type(new):
        yield f"{path}: {reprlib.repr(old)} -> {reprlib.repr(new)}"
        return
    found = itertools.chain.from_iterable(
        _of_part(before, after, key, f"{path}[{key!r}]") for key in {**before, **after}
    )
    yield next(found, f"{path}: the same values, with another order or other types")
    yield from found


def _of_part(before: dict[Any, Any], after: dict[Any, Any], key: object, path: str) -> Iterator[str]:
    if key not in after:
        yield f"{path}: removed"
    elif key not in before:
        yield f"{path}: added"
    else:
        yield from differences(before[key], after[key], path)


def _parts(value: Any) -> dict[Any, Any] | None:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(value, pandas.DataFrame | pandas.Series):
        labels = value.axes[-1]
        parts = (part for _, part in value.items())
        return dict(zip(labels if labels.is_unique else range(len(labels)), parts, strict=True))
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return value if isinstance(value, dict) else None
