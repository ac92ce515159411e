"""Stands in for one item of a batch that the host could not produce."""

from typing import Any, NoReturn

from rlm_kernels.errors import HostCallError
from rlm_kernels.pickles import rebuild


class Failed(Exception):
    """An item of a batch that failed.

    Comparing it, testing it or making text of it raises, so that it cannot pass for a value.
    """

    def __repr__(self) -> str:
        return f"<failed: {self.args[0]}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return rebuild, ("failed", *self.args)

    def _refuse(self, *_: object) -> NoReturn:
        raise HostCallError(
            f"A failed item was used as an answer ({self.args[0]}). Find such items with "
            "isinstance(item, Exception), and ask again or set them aside."
        )

    __bool__ = __eq__ = __ne__ = __hash__ = __str__ = __format__ = _refuse
