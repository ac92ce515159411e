"""Which types cannot change, and which show all that they hold. Of any other, nothing is assumed."""

import collections
import dataclasses
import datetime as dt
import decimal
import enum
import fractions
import functools
import gc
import mmap
import pathlib
import re
import sys
import types
import typing
import uuid
from collections.abc import Callable, Hashable


class Kind(enum.Enum):
    CONSTANT = enum.auto()
    CONTAINER = enum.auto()
    """An object of which the garbage collector lists all that it holds."""
    CODE = enum.auto()
    """A function, class or module: a container if a cell defined it, and otherwise a constant."""
    SPECIAL = enum.auto()
    """An object, such as an array or a table, that needs code of its own to look inside."""
    OPAQUE = enum.auto()


_CONSTANTS = frozenset(
    {
        *(str, bytes, int, float, bool, complex, range, type(None), type(...), types.CodeType),
        *(decimal.Decimal, fractions.Fraction, uuid.UUID, re.Pattern, type(pathlib.Path())),
        *(dt.date, dt.datetime, dt.time, dt.timedelta, dt.timezone),
        *(dataclasses.Field, types.GenericAlias, types.UnionType),
    }
)
_CONTAINERS = frozenset(
    {
        *(object, list, tuple, dict, set, frozenset, slice, bytearray),
        *(memoryview, type(gc.get_referents(memoryview(b""))[0])),
        *(collections.defaultdict, collections.OrderedDict, collections.Counter, collections.deque),
        *(types.SimpleNamespace, types.MethodType, types.CellType, functools.partial),
        *(
            property,
            enum.property,
            staticmethod,
            classmethod,
            types.GetSetDescriptorType,
            types.MemberDescriptorType,
        ),
    }
)
_BASES = _CONTAINERS | {str, int, enum.Enum, enum.ReprEnum, enum.IntEnum, enum.StrEnum, typing.Generic}
"""The base classes that a cell's class may have, and still show all that its instances hold."""
_CONSTANT_MODULES = ("pandas._libs.tslibs.", "zoneinfo", "typing", "dataclasses")
"""Modules whose objects cannot change: dates, zones and descriptions of types."""
_CONSTANT_NAMES = frozenset(
    {
        *("Timestamp", "Timedelta", "Period", "Interval", "NaTType", "NAType", "NoDefault"),
        *("BlockPlacement", "BlockValuesRefs", "Flags", "KernelFunction", "Inputs", "_tuplegetter"),
    }
)
"""The names of types that are values, or bookkeeping that changes only with the table that it belongs to."""
_LIBRARIES = ("pandas", "rlm_kernels", "_collections", "collections")


def kind_of(cls: type) -> Kind:
    """The kind of a type.

    That of a cell's own class is not cached, since the cache would count as a holder.
    """
    if not isinstance(cls, Hashable):
        return Kind.OPAQUE
    return _judged(cls) if cls.__module__ == "__main__" else _remembered(cls)


def _judged(cls: type) -> Kind:
    module, numpy = str(cls.__module__), sys.modules.get("numpy")
    library = module.partition(".")[0]
    if issubclass(cls, type | types.FunctionType | types.BuiltinFunctionType | types.ModuleType):
        return Kind.CODE
    if cls in _CONSTANTS or module.startswith(_CONSTANT_MODULES) or _is_constant_of(library, cls):
        return Kind.CONSTANT
    if module.startswith("contextfields.decimals."):
        return Kind.CONTAINER if cls.__name__ == "DecimalArray" else Kind.CONSTANT
    if cls in _CONTAINERS:
        return Kind.CONTAINER
    if cls is mmap.mmap or cls.__name__ == "PyCapsule" or library == "pyarrow":
        return Kind.SPECIAL
    if numpy and cls is numpy.ndarray:
        return Kind.SPECIAL
    if library == "pandas" and module.startswith(("pandas.io", "pandas.plotting")):
        return Kind.OPAQUE
    if library == "pandas":
        return Kind.SPECIAL if issubclass(cls, sys.modules["pandas"].Index) else Kind.CONTAINER
    is_own = all(base.__module__ == "__main__" or base in _BASES for base in cls.__mro__)
    return Kind.SPECIAL if is_own else Kind.OPAQUE


_remembered: Callable[[type], Kind] = functools.lru_cache(maxsize=1024)(_judged)


def _is_constant_of(library: str, cls: type) -> bool:
    if library == "numpy":
        numpy = sys.modules["numpy"]
        return issubclass(cls, numpy.generic | numpy.dtype | numpy.ufunc) and not issubclass(cls, numpy.void)
    is_dtype = library == "pandas" and issubclass(cls, sys.modules["pandas"].api.extensions.ExtensionDtype)
    return (is_dtype and cls.__name__ != "CategoricalDtype") or (
        library in _LIBRARIES and cls.__name__ in _CONSTANT_NAMES
    )


def is_constant(value: object, depth: int = 10) -> bool:
    if type(value) is tuple or type(value) is frozenset:
        return depth > 0 and all(is_constant(item, depth - 1) for item in value)
    if type(value) is slice:
        return is_constant((value.start, value.stop, value.step), depth)
    return kind_of(type(value)) is Kind.CONSTANT
