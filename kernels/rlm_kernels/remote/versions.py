"""Inputs reach a kernel as pickles, so its environment must be like the host's where they depend on it."""

import contextlib
import json
import platform
import sys
from collections.abc import Mapping
from importlib import metadata

from contextfields.errors import InputError

_MUST_AGREE = {"Python": 2, "rlm-jupyter": 3, "pandas": 2, "numpy": 1}
"""How many leading parts of each version must be the same on both sides."""


def installed() -> dict[str, str]:
    found = {"Python": platform.python_version()}
    for name in _MUST_AGREE.keys() - found.keys():
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def report() -> str:
    """What another environment says of itself, as JSON."""
    from rlm_kernels.sandbox import python_environment

    paths = [str(path) for path in python_environment()]
    return json.dumps({"versions": installed(), "python": sys.executable, "paths": paths})


def require_alike(theirs: Mapping[str, str], where: str) -> None:
    ours = installed()
    differing = [
        f"{name} {theirs.get(name, 'missing')} (here {ours[name]})"
        for name, parts in _MUST_AGREE.items()
        if name in ours and _leading(theirs.get(name, ""), parts) != _leading(ours[name], parts)
    ]
    if differing:
        raise InputError(f"{where} has other versions: {', '.join(differing)}. {remedy()}")


def remedy() -> str:
    ours = installed()
    wanted = {name: _leading(ours[name], parts) for name, parts in _MUST_AGREE.items() if name in ours}
    python = wanted.pop("Python")
    pins = " ".join(f"'{name}=={version}.*'" for name, version in wanted.items())
    return f"Under Python {python} there, run: pip install {pins}"


def _leading(version: str, parts: int) -> str:
    return ".".join(version.split(".")[:parts])


if __name__ == "__main__":
    print(report())
