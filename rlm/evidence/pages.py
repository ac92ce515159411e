"""HTML: the report, and the views inside a notebook. Whatever a template prints is escaped."""

from __future__ import annotations

import datetime as dt
import functools
import itertools
import re
from importlib import resources

import jinja2
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from rlm.context.sizes import clip
from rlm.context.wording import one_line
from rlm.evidence.blocks import grid_of
from rlm.evidence.chart import charts
from rlm.evidence.dossier import Dossier
from rlm.evidence.trail import Cell
from rlm.plain import printable

_REPORT_ROWS, _NOTEBOOK_ROWS = 5000, 20
_BASE64 = re.compile(r"[A-Za-z0-9+/=\s]+")


def report(dossier: Dossier) -> str:
    """One file that loads nothing and runs nothing."""
    drawn = charts(dossier.events, dossier.trail.run)
    return render("report.html", d=dossier, groups=_groups(dossier), charts=drawn, rows=_REPORT_ROWS)


def result_view(dossier: Dossier) -> str:
    return render("result.html", d=dossier, groups=_groups(dossier), rows=_NOTEBOOK_ROWS)


def render(template: str, /, **values: object) -> str:
    return printable(_environment().get_template(template).render(values))


def is_base64(text: str) -> bool:
    """A plot comes from the kernel, which may send anything."""
    return bool(_BASE64.fullmatch(text))


def _groups(dossier: Dossier) -> list[tuple[bool, list[Cell]]]:
    return [(shown, list(cells)) for shown, cells in itertools.groupby(dossier.cells, dossier.is_prominent)]


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "python": _highlighted,
        "grid": grid_of,
        "clip": clip,
        "one_line": one_line,
        "moment": _moment,
        "count": "{:,}".format,
    }
    environment.tests["base64"] = is_base64
    environment.globals["stylesheet"] = _stylesheet
    return environment


def _stylesheet(name: str) -> Markup:
    return Markup(resources.files(__package__).joinpath("templates", name).read_text("utf-8"))


def _highlighted(code: str) -> Markup:
    return Markup(highlight(code, PythonLexer(), HtmlFormatter(nowrap=True)).rstrip("\n"))


def _moment(time: float) -> str:
    moment = dt.datetime.fromtimestamp(time, dt.UTC)
    return f"{moment.day} {moment:%B %Y, %H:%M} UTC"
