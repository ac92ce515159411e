"""The optional parts of the package, and how to install one."""

import importlib.util
import json
import shlex
from urllib.parse import unquote, urlsplit

from contextfields.errors import InputError


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Raise an error that says how to install an extra, unless all its `modules` are there."""
    for module in modules:
        try:
            found = importlib.util.find_spec(module)
        except ImportError:
            found = None
        if found is None:
            raise InputError(f"{purpose} needs {module}. To get it, {install_hint(extra)}")


def install_hint(extra: str) -> str:
    """The command that installs an extra. The package is on no index, so it names the folder it came from."""
    from importlib.metadata import distributions

    records = (package.read_text("direct_url.json") for package in distributions(name="rlm-jupyter"))
    origin = json.loads(next(records, None) or "{}")
    if "dir_info" not in origin:
        return f"run this in a clone of rlm-jupyter: pip install '.[{extra}]'"
    target = shlex.quote(f"{unquote(urlsplit(origin['url']).path)}[{extra}]")
    return (
        f"run: pip install -e {target}"
        if origin["dir_info"].get("editable")
        else f"run: pip install {target}"
    )
