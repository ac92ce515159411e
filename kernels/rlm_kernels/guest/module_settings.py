"""What steps set in libraries and that decides later values: random seeds and pandas' options."""

import base64
import contextlib
import pickle
import random
import sys
from collections.abc import Mapping
from typing import Any

from rlm_kernels.guest import displays

_UNUSED = random.getstate()


def stored() -> dict[str, str]:
    """As JSON for a snapshot."""
    found: dict[str, object] = {}
    if (state := random.getstate()) != _UNUSED:
        found["random"] = state
    if numpy := sys.modules.get("numpy.random"):
        found["numpy.random"] = numpy.get_state(legacy=False)
    if options := _changed_options():
        found["pandas options"] = options
    return {name: base64.b64encode(pickle.dumps(value)).decode() for name, value in found.items()}


def _changed_options() -> dict[str, object]:
    """Those that are plain values. pandas has no public list of them."""
    if (config := sys.modules.get("pandas._config.config")) is None:
        return {}
    changed: dict[str, object] = {}
    for key, option in config._registered_options.items():
        value = config._global_config
        for part in key.split("."):
            value = value[part]
        if value is not option.defval and isinstance(value, str | int | float | None):
            changed[key] = value
    return changed


def restore(settings: Mapping[str, str]) -> list[str]:
    """Returns notes on what did not come back."""
    lost = set(settings)
    for name, text in settings.items():
        with contextlib.suppress(Exception):
            _set(name, pickle.loads(base64.b64decode(text)))
            lost.remove(name)
    return [f"These are back at their defaults: {', '.join(sorted(lost))}."] if lost else []


def _set(name: str, value: Any) -> None:
    if name == "random":
        random.setstate(value)
    elif name == "numpy.random":
        import numpy as np

        np.random.set_state(value)
    else:
        import pandas as pd

        displays.configure_pandas()
        for key, setting in value.items():
            if pd.get_option(key) != setting:
                pd.set_option(key, setting)
