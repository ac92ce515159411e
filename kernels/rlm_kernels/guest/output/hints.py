"""What would fix a failed step, for the slips that models commonly make."""

import ast
import difflib
import os
import re
import socket
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import PurePath

from contextfields.support.kinds import is_frame
from rlm_kernels.guest.namespace import Namespace

_DATA_PACKAGES = (
    *("pandas", "numpy", "pyarrow", "duckdb", "polars", "scipy", "sklearn", "statsmodels"),
    *("matplotlib", "seaborn", "openpyxl", "xlsxwriter"),
)
_TABLE_READERS = ("read_csv", "read_table", "read_excel", "read_parquet", "read_json", "read_feather")
_DECIMAL_HINTS = {
    "Data type 'decimal' not recognized": (
        "Use sql(query), which reads the same variables and keeps their decimals exact."
    ),
    "Cannot interpret 'decimal' as a data type": "Use pd.api.types.is_numeric_dtype(column).",
    "DecimalScalar is not JSON": "Pass default=float, or default=str to keep every digit.",
    "Decimal(Scalar|Array)' object|type DecimalScalar|\\.DecimalScalar'>|ufunc 'isnan'": (
        "Where exact decimals will not do, use column.to_numpy(float) or float(value)."
    ),
    r"(?s)Invalid value '(<DecimalArray>.*|-?\d+\.\d+)' for dtype '(?i:float|int)": (
        "To put exact decimals in that column, convert it first with .astype('decimal')."
    ),
}
"""Hints for errors about decimals, by the error's words, since the libraries raise plain TypeErrors and the
like.
"""


def hints_for(
    error: BaseException, statement: ast.stmt | None, namespace: Namespace, reads: list[str]
) -> Iterator[str]:
    """Advice for the model on a failed step.

    `statement` is the one that raised `error`, and `reads` the variables that its step names.
    """
    if statement and (fixed := _without_reading(statement, error, namespace)):
        yield fixed
        return
    inputs = ", ".join(f"`{name}`" for name in list(namespace.inputs)[:20])
    match error:
        case SystemExit():
            yield "exit() ends only this step. The variables are still here."
        case NameError(name=str(name)):
            if near := _nearest(name, namespace.variables()):
                yield f"Did you mean `{near}`?"
            elif inputs:
                yield f"Compute it first. The data is in {inputs}."
        case FileNotFoundError() if inputs:
            yield f"Read no file: the data is already loaded in {inputs}."
        case Exception() if hint := _decimal_hint(error, namespace, reads):
            yield hint
        case KeyError(args=(str(key),)) | AttributeError(name=str(key)):
            yield from _column_hints(key, namespace, reads, unsure=isinstance(error, AttributeError))
        case ModuleNotFoundError() | ImportError(name=None):
            yield from _package_hints(error)


def _without_reading(statement: ast.stmt, error: BaseException, namespace: Namespace) -> str | None:
    """Corrects a statement that tries to read an input which is already a variable.

    A small model repeats what it sees, so it gets the right line and not only a rule.
    """
    tables = [name for name in namespace.inputs if is_frame(namespace.values.get(name))]
    for call in ast.walk(statement):
        match call:
            case ast.Call(func=ast.Attribute(attr=reader), args=[source, *_]) if reader in _TABLE_READERS:
                if name := _table_meant(source, error, tables):
                    line = ast.unparse(statement).replace(ast.unparse(call), f"{name}.copy()")
                    return (
                        f"Read no file: the data is already loaded in `{name}`, a DataFrame. "
                        f"If that is the table you want, replace the line with:\n{line}"
                    )
    return None


def _table_meant(source: ast.expr, error: BaseException, tables: list[str]) -> str | None:
    if isinstance(source, ast.Name) and source.id in tables:
        return source.id
    if not isinstance(error, FileNotFoundError):
        return None
    return tables[0] if len(tables) == 1 else _nearest(PurePath(str(error.filename)).stem, tables)


def _decimal_hint(error: BaseException, namespace: Namespace, reads: list[str]) -> str | None:
    frames = (namespace.values[name] for name in reads if is_frame(namespace.values.get(name)))
    has_decimals = any(dtype.name == "decimal" for frame in frames for dtype in frame.dtypes)
    if not has_decimals and "decimal" not in str(error).lower():
        return None
    if isinstance(error, KeyError) and error.args and isinstance(key := error.args[0], float):
        return f"A float does not find a key that is a decimal. Use decimal.Decimal('{key}')."
    return next((hint for words, hint in _DECIMAL_HINTS.items() if re.search(words, str(error))), None)


def _package_hints(error: ImportError) -> Iterator[str]:
    present = ", ".join(name for name in _DATA_PACKAGES if name in sys.modules or find_spec(name))
    if _is_offline():
        yield "Nothing can be installed here: there is no network or pip."
    elif not os.access(sysconfig.get_path("purelib"), os.W_OK):
        yield "Nothing can be installed here: there is no pip."
    yield f"Use the standard library, or what is installed: {present}."
    if "tabulate" in str(error):
        yield "df.to_string() shows a table without it."


def _is_offline() -> bool:
    try:
        return all(name == "lo" for _, name in socket.if_nameindex())
    except OSError:  # Under Landlock, even asking needs the network.
        return True


def _column_hints(key: str, namespace: Namespace, reads: list[str], *, unsure: bool) -> Iterator[str]:
    wanted = key.removeprefix("Column not found: ")
    frames = [name for name in reads if is_frame(namespace.values.get(name))]
    for name in frames[:3]:
        columns = [str(column) for column in namespace.values[name].columns]
        if wanted in columns:
            continue
        if near := _nearest(wanted, columns):
            yield f"`{name}` has no column {wanted!r}. Did you mean {near!r}?"
        elif not unsure:
            more = f" and {len(columns) - 20} more" if len(columns) > 20 else ""
            yield f"The columns of `{name}` are {columns[:20]}{more}."


def _nearest(word: str, choices: Iterable[str]) -> str | None:
    folded = {choice.strip().casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(word.strip().casefold(), folded, n=1)
    return folded[matches[0]] if matches else None
