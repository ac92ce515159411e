"""Inputs as a model sees them."""

from collections.abc import Callable, Mapping
from typing import Any

from contextfields.kinds import is_frame
from contextfields.loaded import Loaded
from contextfields.options import ContextField
from contextfields.shape import shape

_CUSTOM: dict[type, Callable[[Any], str]] = {}


def register_summary(cls: type, summary: Callable[[Any], str]) -> None:
    _CUSTOM[cls] = summary


def describe(x: Any, *, samples: bool = True, budget: int = 2800) -> str:
    lines = [shape(x)]
    if type(x) in _CUSTOM:
        lines.append(_CUSTOM[type(x)](x))
    elif is_frame(x):
        for name, column in x.items():
            values = f", e.g. {column.drop_duplicates().head(8).tolist()}" if samples else ""
            lines.append(f"- {name!r}: {column.dtype}, {column.isna().sum()} null{values}")
    elif samples:
        lines.append(repr(x)[:1200])
    return "\n".join(lines)[:budget]


def summarize(
    inputs: Mapping[str, Loaded],
    fields: Mapping[str, ContextField] = {},
    *,
    auto_upgrade: bool | int = True,
    budget: int = 8000,
) -> str:
    parts = (
        f"{name}: {describe(loaded.value, samples=fields.get(name, ContextField()).samples)}"
        for name, loaded in inputs.items()
    )
    return "\n\n".join(parts)[:budget]
