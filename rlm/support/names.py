"""The names that the kernel keeps for itself."""

import keyword
import unicodedata
from collections.abc import Iterable

from contextfields.errors import InputError

RESERVED = frozenset(
    {
        *("final", "inputs", "history", "describe", "source", "sql", "pd", "np"),
        *("llm_query", "llm_map", "rlm_query", "ask_user", "save", "note"),
        *("decide", "draft", "check", "recall", "remember", "discover", "used", "hand_over"),
        *("print", "len", "display", "get_ipython", "exit", "quit", "In", "Out"),
    }
)
KERNEL_NAMES = RESERVED | {"files", "load"}
"""All of the kernel's own names. An input or a tool may take the place of `files` and `load`."""
ASKING_MODELS = frozenset({"llm_query", "llm_map", "rlm_query"})
FETCHING = ASKING_MODELS | {"ask_user", "recall", "history"}
"""The kernel functions whose results come from outside the kernel."""


def tools_among(functions: Iterable[str]) -> set[str]:
    """The functions that are tools, and not the kernel's own."""
    return set(functions) - KERNEL_NAMES


def require_usable(name: object, what: str) -> str:
    """Return `name` if it can be a kernel variable; `what` says whose name it is."""
    if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
        raise InputError(f"The {what} name {name!r} is not a Python identifier. Use a name such as 'ledger'.")
    if name.startswith("_"):
        raise InputError(f"The {what} name {name!r} starts with an underscore, which the kernel reserves.")
    if (normal := unicodedata.normalize("NFKC", name)) != name:
        raise InputError(f"Python reads the {what} name {name!r} as {normal!r}. Use that spelling.")
    if name in RESERVED:
        raise InputError(f"The {what} name {name!r} would hide the kernel's own `{name}`. Choose another.")
    return name
