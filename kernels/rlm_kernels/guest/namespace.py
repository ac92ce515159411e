"""The kernel's names: variables, inputs and kernel functions."""

import contextlib
import dis
import importlib
import pkgutil
import re
import sys
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from contextfields.loaded import Loaded
from contextfields.values import portable
from contextfields.values.document import Document
from contextfields.values.table_set import TableSet
from rlm_kernels import pickles
from rlm_kernels.blobs import Blobs
from rlm_kernels.guest import host, stopping, watching
from rlm_kernels.pickles import Parcel

THROWAWAY = "_"
"""The name of a variable that is saved like any other, but is seldom worth a mention."""
_IPYTHON_NAMES = re.compile(
    r"_exit_code|__(rlm_\w+|builtins?|name|doc|package|loader|spec|\w*annotations|warningregistry|session|\w*file)__"
)
"""The names that Python, IPython and front ends set.

IPython's others, such as `_i`, are known by their values.
"""
_ALWAYS_RESTORED = ("final", "inputs")
_CUSTOMARY = {"pd": "pandas", "np": "numpy"}


class Inputs:
    """`inputs.NAME`: each access maps a fresh private copy, so the original cannot be changed."""

    __slots__ = ("_blobs", "_parcels")

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._parcels: dict[str, Parcel] = {}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._parcels:
            raise AttributeError(f"There is no input {name!r}. The inputs are: {', '.join(self) or 'none'}.")
        return self._load(name).value

    def __getitem__(self, name: str) -> Any:
        return self.__getattr__(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._parcels)

    def __dir__(self) -> list[str]:
        return list(self)

    def __repr__(self) -> str:
        return f"inputs({', '.join(self)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return pickles.rebuild, ("given", "inputs")

    def _load(self, name: str, *, verify: bool = False) -> Loaded:
        return portable.unpack(name, pickles.unpack(self._parcels[name], self._blobs, verify=verify))


class KernelFunction:
    """A function that steps can call.

    It forwards to the host, or to guest code that is imported at the first call.
    """

    def __init__(self, name: str, doc: str = "", guest: str = "") -> None:
        self.__name__, self.__doc__, self._guest = name, doc, guest

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._guest:
            return pkgutil.resolve_name(self._guest)(*args, **kwargs)
        return host.call(self.__name__, *args, **kwargs)

    def __repr__(self) -> str:
        return f"<kernel function {self.__name__}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return pickles.rebuild, ("given", self.__name__)


class Namespace:
    def __init__(self, values: dict[str, Any], blobs: Blobs, hidden: dict[str, Any] | None = None) -> None:
        """`values` are the globals of the steps, and `hidden` is what IPython has put among them."""
        self.values = values
        self.inputs = Inputs(blobs)
        self._hidden = {} if hidden is None else hidden
        self._given: dict[str, Any] = {"inputs": self.inputs}
        self._shadowed: set[str] = set()
        self._names: list[str] = []
        self._ipythons: list[str] = []
        self.values.update({stopping.CHECK: stopping.check, stopping.AWAITABLE: stopping.awaitable})
        self.values.update(watching.idle_hooks())
        self.reinstate()
        pickles.BUILDERS["given"] = lambda name: self._given.get(name) or KernelFunction(name)

    def variables(self) -> dict[str, Any]:
        found = self.values.copy()
        if (names := list(found)) != self._names:
            odd = (name for name in names if not isinstance(name, str) or name.startswith("_"))
            self._names = names
            self._ipythons = [
                name for name in odd if not isinstance(name, str) or _IPYTHON_NAMES.fullmatch(name)
            ]
        ours = [name for name, value in (self._hidden | self._given).items() if found.get(name) is value]
        for name in (*self._ipythons, *ours):
            found.pop(name, None)
        return found

    def identities(self) -> dict[str, int]:
        variables = self.variables()
        return dict(zip(variables, map(id, variables.values()), strict=True))

    def define(self, functions: Mapping[str, Mapping[str, str]]) -> None:
        for name, given in self._given.items():
            if self.values.get(name) is given:
                del self.values[name]
        self._given = {"inputs": self.inputs}
        for name, spec in functions.items():
            is_object = "object" in spec
            self._given[name] = (
                pkgutil.resolve_name(spec["object"]) if is_object else KernelFunction(name, **spec)
            )
        self.reinstate()

    def add_input(self, name: str, parcel: Parcel, *, verify: bool = False) -> None:
        self.inputs._parcels[name] = parcel
        self.values[name] = self.inputs._load(name, verify=verify).value

    def reinstate(self) -> list[str]:
        """Bring back kernel functions that were deleted or overwritten, and say what happened."""
        notes = []
        for name, given in self._given.items():
            if self.values.setdefault(name, given) is given:
                self._shadowed.discard(name)
            elif name in _ALWAYS_RESTORED:
                self.values[f"{name}_value"], self.values[name] = self.values[name], given
                notes.append(f"`{name}` is built in and is back. What you assigned to it is `{name}_value`.")
            elif name not in self._shadowed:
                self._shadowed.add(name)
                notes.append(f"Your variable `{name}` hides the function of that name until `del {name}`.")
        return notes

    def import_customary(self, names: Iterable[str]) -> None:
        """Imports `pd` and `np` if they are among `names`, so that they cost nothing until a step
        uses them.
        """
        for name in _CUSTOMARY.keys() & set(names) - self.values.keys():
            self.values[name] = importlib.import_module(_CUSTOMARY[name])

    def reads(self, names: Iterable[str]) -> list[str]:
        """The variables among `names`, and those that their functions and methods name in turn."""
        variables, found, pending = self.variables(), set(), list(names)
        while pending:
            name = pending.pop()
            if name in variables and name not in found:
                found.add(name)
                for function in self._functions_of(variables[name]):
                    pending.extend(names_in(function.__code__))
        return sorted(found)

    def _functions_of(self, value: object) -> Iterator[Callable[..., Any]]:
        kind = value if isinstance(value, type) else type(value)
        members = [
            member for base in kind.__mro__ if base.__module__ == "__main__" for member in vars(base).values()
        ]
        for candidate in (value, *members):
            if isinstance(candidate, staticmethod | classmethod | property):
                candidate = candidate.fget if isinstance(candidate, property) else candidate.__func__
            if isinstance(candidate, types.FunctionType) and candidate.__globals__ is self.values:
                yield candidate

    def is_original(self, name: str) -> bool:
        """Whether an input still has its original value, though its pickle changed. pandas may have
        rearranged it, or a part may have been read.
        """
        pandas, value = sys.modules.get("pandas"), self.values.get(name)
        with contextlib.suppress(Exception):
            if pandas and isinstance(value, pandas.DataFrame):
                return bool(value.equals(self.inputs[name]))
            if isinstance(value, TableSet):
                return value._is_unedited(self.inputs[name])
            if isinstance(value, Document):
                return bool(value == self.inputs[name])
        return False


def names_in(code: types.CodeType) -> Iterator[str]:
    """The global names that `code` may read."""
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from names_in(constant)
