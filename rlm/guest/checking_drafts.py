"""The kernel function `draft`. The versions are kept on the host, so that they outlive the kernel."""

import itertools
import reprlib
import sys
from collections.abc import Iterator
from typing import Any

from rlm import comparing
from rlm_kernels import codec, pickles
from rlm_kernels.guest import host

_DIFFERENCES = 20
_WORDS = {
    "removed": "removed",
    "added": "added",
    "arrangement": "the same values, with another order or other types",
}


class Draft:
    """draft(value, note="") keeps a candidate answer and returns its version."""

    def __call__(self, value: object, note: str = "") -> int:
        version = int(host.call("draft", value, str(note)))
        print(f"Draft {version} is kept.")
        return version

    def get(self, version: int) -> Any:
        """Give a copy of that version."""
        return host.call("_get_draft", version)

    def select(self, version: int) -> None:
        """Make that version the candidate again."""
        host.call("_select_draft", version)

    def compare(self, first: int, second: int) -> list[str]:
        """List the places at which two versions differ."""
        found = list(itertools.islice(differences(self.get(first), self.get(second)), _DIFFERENCES + 1))
        return found if len(found) <= _DIFFERENCES else [*found[:-1], "and more; draft.get(n) gives each"]

    def __repr__(self) -> str:
        return "<kernel function draft>"

    def __reduce__(self) -> tuple[Any, ...]:
        return pickles.rebuild, ("given", "draft")


draft = Draft()


def differences(old: Any, new: Any) -> Iterator[str]:
    """A line for each place at which two drafts differ."""
    for found in comparing.differences(old, new, _identical):
        place = "value" + "".join(f"[{key!r}]" for key in found.path)
        if found.kind == "value":
            yield f"{place}: {reprlib.repr(found.first)} -> {reprlib.repr(found.second)}"
        elif found.kind in _WORDS:
            yield f"{place}: {_WORDS[found.kind]}"


def _identical(old: Any, new: Any) -> bool | comparing.Parts:
    """The rule for drafts, by which another type or another order is a difference too."""
    if codec.encode(old) == codec.encode(new):
        return True
    before, after = _parts(old), _parts(new)
    if before is None or after is None or type(old) is not type(new):
        return False
    return comparing.Parts(before, after, known_to_differ=True)


def _parts(value: Any) -> dict[Any, Any] | None:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(value, pandas.DataFrame | pandas.Series):
        labels = value.axes[-1]
        parts = (part for _, part in value.items())
        return dict(zip(labels if labels.is_unique else range(len(labels)), parts, strict=True))
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return value if isinstance(value, dict) else None
