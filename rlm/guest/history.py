"""`history`: every earlier step, fetched from the host's journal as it is read."""

from collections.abc import Iterator
from typing import Any

from rlm_kernels import pickles
from rlm_kernels.guest import host

_PAGE = 50


class History:
    """A list of dicts with `step`, `reply`, `code`, `output`, `error` and `status`. Step N is at N - 1."""

    def __len__(self) -> int:
        return int(host.call("history"))

    def __getitem__(self, index: int | slice) -> Any:
        chosen = range(len(self))[index]
        return next(_fetch(range(chosen, chosen + 1))) if isinstance(chosen, int) else list(_fetch(chosen))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return _fetch(range(len(self)))

    def __repr__(self) -> str:
        return f"<history of {len(self)} steps: history[0] is step 1, a dict with code, output and error>"

    def __reduce__(self) -> tuple[Any, ...]:
        return pickles.rebuild, ("given", "history")


def _fetch(positions: range) -> Iterator[dict[str, Any]]:
    for start in range(0, len(positions), _PAGE):
        yield from host.call("history", positions[start : start + _PAGE])


history = History()
