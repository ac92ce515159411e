"""Pickles objects whose own way of pickling drops an attribute that a step set, or the link to a dict."""

import collections
import dataclasses
import gc
import pickle
import types
from typing import Any

_DICT_VIEWS = {
    type(getattr(kind(), method)()): getattr(kind, method)
    for kind in (dict, collections.OrderedDict)
    for method in ("keys", "values", "items")
}
_NO_METADATA = gc.get_referents(dataclasses.field().metadata)[0]
LIVE_VIEWS = frozenset({*_DICT_VIEWS, types.MappingProxyType})


def reduce_view(view: Any) -> Any:
    """How to pickle a view such as `d.keys()`, so that it goes on following its dict.

    Gives None for one that is pickled as a copy.
    """
    (viewed,) = gc.get_referents(view)
    if type(view) in _DICT_VIEWS:
        return _DICT_VIEWS[type(view)], (viewed,)
    is_pythons_own = viewed is _NO_METADATA or "__module__" in viewed
    return None if is_pythons_own else (types.MappingProxyType, (viewed,))


def reduce_table(table: Any, *, shares_attrs: bool) -> Any:
    """How to pickle a DataFrame or a Series with its own attributes, as after `df.rate = 1.2`.

    With `shares_attrs`, another table may hold its `attrs`.
    """
    usual = table._internal_names_set
    own = {
        name: value
        for name, value in vars(table).items()
        if name not in usual and name not in ("_attrs", *table._metadata) and not hasattr(type(table), name)
    }
    if not (own or shares_attrs):
        return None
    build, parts, state, *_ = table.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
    state["_attrs"] = state.pop("attrs")  # Under its public name, it would be copied.
    return build, parts, state | own


def reduce_with_attributes(value: Any) -> Any:
    """How to pickle an object with its attributes, where its type, such as `Counter`, pickles only its
    content.
    """
    own = {
        name: held
        for name, held in getattr(value, "__dict__", {}).items()
        if type(value).__module__ == "__main__" or not (name.startswith("_") or hasattr(type(value), name))
    }
    if not own or isinstance(reduced := value.__reduce_ex__(pickle.HIGHEST_PROTOCOL), str):
        return None
    build, parts, state, items, pairs = (*reduced, None, None, None)[:5]
    return (build, parts, own, items, pairs) if state is None and not hasattr(value, "__setstate__") else None
