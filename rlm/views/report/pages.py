"""HTML: the report, and the views inside a notebook. Whatever a template prints is escaped."""

from __future__ import annotations

import functools
import itertools
from importlib import resources

import jinja2
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from rlm.presentation import markdown
from rlm.presentation.jsonable import printable
from rlm.support.text import clip, one_line
from rlm.views.code.cells import Cell
from rlm.views.report.blocks import Grid, grid_of
from rlm.views.report.chart import charts
from rlm.views.report.run_report import RunReport, is_png, moment

_REPORT_ROWS, _NOTEBOOK_ROWS = 5000, 20
_PAGE_CHARS = 90


def report(report: RunReport) -> str:
    """The report as one HTML file that loads nothing and runs nothing."""
    drawn = charts(report.events, report.work.run)
    return render("report.html", d=report, groups=_groups(report), charts=drawn, rows=_REPORT_ROWS)


def result_view(report: RunReport) -> str:
    go_on = ""
    if pending := report.result.pending:
        go_on = f'agent.resume("{pending.id}", {"answer=TEXT" if pending.takes_answer else "approve=True"})'
    return render("result.html", d=report, groups=_groups(report), rows=_NOTEBOOK_ROWS, go_on=go_on)


def render(template: str, /, **values: object) -> str:
    return printable(_environment().get_template(template).render(values))


def _groups(report: RunReport) -> list[tuple[bool, list[Cell]]]:
    return [(shown, list(cells)) for shown, cells in itertools.groupby(report.cells, report.is_prominent)]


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
        "moment": moment,
        "fit": _fit,
        "markdown": lambda text: Markup(markdown.as_html(text)),
        "code_spans": lambda text: Markup(markdown.with_code_spans(text)),
        "count": "{:,}".format,
    }
    environment.tests["png"] = is_png
    environment.globals["stylesheet"] = _stylesheet
    return environment


def _stylesheet(name: str) -> Markup:
    return Markup(resources.files(__package__).joinpath("templates", name).read_text("utf-8"))


def _highlighted(code: str) -> Markup:
    return Markup(highlight(code, PythonLexer(), HtmlFormatter(nowrap=True)).rstrip("\n"))


def _fit(grid: Grid) -> float:
    """How far a table must shrink for its unbreakable parts to fit a printed page."""
    return round(min(1, _PAGE_CHARS / (sum(min(width, 40) + 2 for width in grid.least_widths) or 1)), 2)
