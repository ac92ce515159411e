"""Notices plain Python that expects floats and gets exact decimals, whose amounts it may then leave out."""

from types import CodeType
from typing import Any

from contextfields.support.kinds import is_a
from rlm.rowchecks import wording
from rlm.rowchecks.calls import Call
from rlm.rowchecks.traces import NO_FACTS, Concern, Facts, Operation

_DECIMALS = "contextfields.decimals"
_AWARE = frozenset({"Decimal", "decimal", "isnan"})
"""Code with one of these words has a branch for decimals, or asks for floats only to find NaN."""
_FLOAT_NAMES = ("float", "float64", "floating")


def missed(call: Call, code: CodeType) -> Facts:
    """Judge `isinstance(cell, float)`, `type(cell) == float`, `dtype in ["float64"]` and the like."""
    if _missed_a_float_key(call):
        found = wording.decimal_key_missed()
    elif _turned_down_decimals(call) and not _AWARE.intersection((*code.co_names, *code.co_consts)):
        found = wording.decimals_turned_down()
    else:
        return NO_FACTS
    return frozenset({Concern(Operation("test", 1, 1), found)})


def _missed_a_float_key(call: Call) -> bool:
    """Whether a lookup among floats missed a decimal.

    `rates.get(cell)` and `cell in {0.2}` go by a hash, which the decimal and the float do not share.
    """
    if call.name not in ("get", "operator") or call.on is None or not call.args:
        return False
    keys, cell = call.on.value, call.args[0].value
    if call.name == "operator":
        keys, cell = cell, keys
    is_lookup = isinstance(keys, dict | set | frozenset) and is_a(cell, _DECIMALS, "DecimalScalar")
    return is_lookup and cell not in keys and float(cell) in keys


def _turned_down_decimals(call: Call) -> bool:
    values = [operand.value for operand in call.operands]
    if call.name == "is_float_dtype":
        return any(_is_decimal_type(getattr(value, "dtype", value)) for value in values)
    if len(values) != 2:
        return False
    tested, kinds = values
    if call.name == "isinstance":
        return call.result is False and _is_decimal_type(type(tested)) and _names_floats(kinds)
    if call.name not in ("eq", "ne", "operator", "isin") or not _names_floats(kinds):
        return False
    if is_a(tested, "pandas", "Series") and tested.dtype == object and len(tested):  # `frame.dtypes`
        return not isinstance(tested.iloc[0], str) and any(map(_is_decimal_type, tested))
    return _is_decimal_type(tested)


def _is_decimal_type(kind: object) -> bool:
    is_of_cells = isinstance(kind, type) and str(kind.__module__).startswith(_DECIMALS)
    return is_of_cells or is_a(kind, _DECIMALS, "DecimalDtype")


def _names_floats(kinds: Any) -> bool:
    if isinstance(kinds, list | tuple | set):
        return len(kinds) < 20 and any(map(_names_floats, kinds))
    if is_a(kinds, "types", "UnionType"):
        return _names_floats(kinds.__args__)
    if isinstance(kinds, type):
        return kinds.__name__ in (*_FLOAT_NAMES, "number", "Real")
    return isinstance(kinds, str) and kinds in _FLOAT_NAMES
