"""Settings as a journal stores them: plain data, no secret, and the names of what needs code."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from contextfields.options import ContextField
from rlm.models.migrations import model_from_stored
from rlm.models.spec import Model
from rlm.options.context_policy import ContextPolicy
from rlm.options.declared import OPTIONS
from rlm.options.limits import Limits
from rlm.options.settings import Settings
from rlm_kernels.remote.address import JupyterServer
from rlm_kernels.sandbox import Sandbox

_NEEDS_CODE, _NEEDS_APPROVAL = "needs_code", "needs_approval"
_STORED = (
    *(name for name, option in OPTIONS.items() if option.stored),
    "insisted",
    "rehearse",
    "origin",
    "replay",
)
_REBUILDERS: dict[str, Callable[[Any], Any]] = {
    "model": model_from_stored,
    "sub_model": model_from_stored,
    "second_opinion": model_from_stored,
    "context_fields": lambda data: {name: ContextField(**policy) for name, policy in data.items()},
    "context_policy": lambda data: ContextPolicy(**data),
    "kernel": lambda data: JupyterServer(**data),
    "limits": lambda data: Limits(**data),
    "sandbox": lambda data: Sandbox(**data),
}


class _IsCode(Exception):
    pass


def to_stored(settings: Settings) -> dict[str, Any]:
    stored: dict[str, Any] = {
        _NEEDS_CODE: [*settings.wanting],
        _NEEDS_APPROVAL: [tool.name for tool in settings.tools if tool.approval],
    }
    for name in _STORED:
        try:
            stored[name] = _plain(_as_given(settings, name), record=name in _REBUILDERS)
        except _IsCode:
            stored[_NEEDS_CODE].append(name)
    return stored


def _as_given(settings: Settings, name: str) -> Any:
    if name == "tools":
        return [tool for tool in settings.tools if not tool.server]
    return [server._storable() for server in settings.mcp] if name == "mcp" else getattr(settings, name)


def _plain(value: Any, *, record: bool) -> Any:
    match value:
        case None | bool() | int() | float() | str():
            return value
        case Model() | JupyterServer():
            return value._storable()
        case list() | tuple():
            return [_plain(item, record=record) for item in value]
        case Mapping():
            return {key: _plain(item, record=record) for key, item in value.items()}
    if record and type(value) in (ContextField, ContextPolicy, Limits, Sandbox):
        return {
            spec.name: _plain(getattr(value, spec.name), record=False) for spec in dataclasses.fields(value)
        }
    raise _IsCode


def stored_options(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Turns stored settings into arguments for `Settings.updated`."""
    return {
        name: _REBUILDERS[name](value) if name in _REBUILDERS and isinstance(value, dict) else value
        for name, value in stored.items()
        if name not in (_NEEDS_CODE, _NEEDS_APPROVAL)
    }


def lacking(stored: Mapping[str, Any], settings: Settings) -> list[str]:
    """Options that the session had as code, and that `settings` does not supply."""
    supplied = {
        "model": True,
        "sub_model": True,
        "context_policy": callable(settings.context_policy.checkpoint),
    }
    missing = [name for name in stored[_NEEDS_CODE] if not supplied.get(name, getattr(settings, name))]
    unguarded = (tool.name for tool in settings.tools if not tool.approval)
    return missing + [
        f"approval=True on {name}" for name in unguarded if name in stored.get(_NEEDS_APPROVAL, ())
    ]
