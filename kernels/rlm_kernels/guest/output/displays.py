"""How a step's values are shown: text for the model, plots and tables for people."""

import base64
import functools
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from contextfields.support.kinds import is_a
from rlm_kernels.guest.output import fonts
from rlm_kernels.guest.output.capture import plain, shorten
from rlm_kernels.guest.output.html_text import html_text

FLOAT_FORMAT = "{:.15g}".format
_MOST_PLOTS = 12
_PLOT_LINE = "[plot]"
_STYLED_ROWS = 60
_BARE_REPR = re.compile(r"<[\w.]+( object)?( at 0x\w+)?>")
_PLOTLY = "application/vnd.plotly.v1+json"
_NOT_KEPT = "[display not kept: only text and matplotlib plots are]"
_ROWS, _COLUMNS, _CELL_CHARS = 20, 20, 200
_EXCEL_READERS = {"xlsx": "openpyxl", "xlsm": "openpyxl", "xls": "xlrd", "xlsb": "pyxlsb", "ods": "odf"}


def configure_pandas() -> None:
    if "pandas" in sys.modules:
        _configure_pandas_once()


@functools.cache
def _configure_pandas_once() -> None:
    import pandas as pd

    # By default 51884636.79 shows as 5.188464e+07, and middle columns vanish.
    pd.set_option("display.float_format", FLOAT_FORMAT)
    pd.set_option("display.width", 200)
    pd.set_option("display.max_columns", 40)
    for kind, usual in _EXCEL_READERS.items():
        if not find_spec(usual):
            pd.set_option(f"io.excel.{kind}.reader", "calamine")


def as_text(value: Any) -> str:
    configure_pandas()
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.number | numpy.bool_ | numpy.str_):
        value = value.item()
    return shorten(repr(value))


def rich_text(value: Any) -> str | None:
    """The text that a notebook would show for a value whose `repr` says nothing of it, or else None."""
    if is_a(value, "pandas.io.formats.style", "Styler"):
        return html_text(value.to_html(max_rows=_STYLED_ROWS))
    if is_a(value, "IPython.core.display", "HTML"):
        return html_text(value.data or "") or _NOT_KEPT
    if is_a(value, "IPython.core.display", "Markdown", "Latex"):
        return str(value.data)
    return _NOT_KEPT if is_a(value, "plotly.basedatatypes", "BaseFigure") else None


def _published_text(data: dict[str, Any]) -> str:
    text = data.get("text/plain", "")
    if text and not _BARE_REPR.fullmatch(text) and _PLOTLY not in data:
        return str(text)
    rich = data.get("text/markdown") or data.get("text/latex") or html_text(data.get("text/html", ""))
    return str(rich or (text if data.keys() <= {"text/plain"} else _NOT_KEPT))


def as_table(value: Any) -> dict[str, object] | None:
    pandas = sys.modules.get("pandas")
    if not pandas or not isinstance(value, pandas.DataFrame | pandas.Series):
        return None
    corner = pandas.DataFrame(value.head(_ROWS)).iloc[:, :_COLUMNS]
    more = ["…"] if value.ndim == 2 and value.shape[1] > _COLUMNS else []
    rows = [(corner.index.name or "", *corner.columns), *corner.itertuples(name=None)]
    return {"rows": [[*map(_cell, row), *more] for row in rows], "total_rows": len(value)}


def _cell(value: object) -> str:
    text = f"{value:.15g}" if isinstance(value, float) else str(value)
    return plain(text if len(text) <= _CELL_CHARS else text[:_CELL_CHARS] + "…")


@contextmanager
def collected(shell: Any, write: Callable[[str], None]) -> Iterator[list[dict[str, object]]]:
    """Keep what `display()` and matplotlib publish, instead of broadcasting it."""
    displays: list[dict[str, object]] = []

    def keep(message: dict[str, Any]) -> None:
        data = message["content"].get("data", {})
        if png := data.get("image/png"):
            kept = len(displays) < _MOST_PLOTS
            write(f"{_PLOT_LINE}\n" if kept else f"[plot not kept: a step keeps {_MOST_PLOTS}]\n")
            if kept:
                encoded = base64.b64encode(png).decode() if isinstance(png, bytes) else png
                displays.append({"png": encoded, "stand_in": _PLOT_LINE})
        elif text := _published_text(data):
            write(f"{text}\n")

    shell.display_pub.register_hook(keep)
    with fonts.glyph_warnings_folded(write):
        try:
            yield displays
        finally:
            shell.events.trigger("post_execute")  # matplotlib shows its open figures here.
            shell.display_pub.unregister_hook(keep)
