"""Brings the journal events of earlier releases up to date.

Format 1 had some of today's fields only as prose. The patterns here match that format's wording, so they
never change. No other code may read meaning out of prose.
"""

import re
from typing import Any

from rlm.migrations.citations import upgrade_citations
from rlm.migrations.concerns import upgrade_concerns
from rlm.support.syntax import tree_of

_TABULAR = re.compile(r"(pyarrow|polars) |DataFrame|DuckDB relation|Database|Series|ndarray")
_LENGTH = re.compile(r"[\w ]+, (?:shape \()?(\d+(?:,\d{3})*)(?!\d|,\d| column| table)")
_CHANGED_INPUT = re.compile(r"The input `.*The original is `inputs\.(\w+)`\.")
_EXCEPTION = re.compile(r"^(\w+)(?::.*)?$", re.MULTILINE)


def upgrade(kind: str, fields: dict[str, Any]) -> None:
    """Adds to an event's `fields` those that its release did not write.

    A resumed session has events of several releases, so an old event is known by the field that it lacks.
    """
    if kind == "step_finished":
        upgrade_concerns(fields["report"])
        for value_report in fields["report"].get("accounts", ()):
            upgrade_citations(value_report)
    if kind == "person_ran":
        fields.setdefault("helper", fields["cell"]["code"].startswith("# A helper from the context map\n"))
    elif kind == "answer_refused":
        fields.setdefault("cause", "checks" if fields["reason"].startswith("final() is on hold") else "")
    elif kind == "inputs_added":
        for stored in (stored for stored in fields["inputs"] if "tabular" not in stored):
            length = _LENGTH.match(stored["shape"])
            stored["tabular"] = bool(_TABULAR.match(stored["shape"]))
            stored["length"] = length and int(length[1].replace(",", ""))
    elif kind == "rerun_planned":
        for cell in (cell for cell in fields["cells"] if "spare" not in cell and cell["stops_at"]):
            cell["code"] = _through(cell["code"], cell["stops_at"])
    elif kind == "step_finished" and "cause" not in (report := fields["report"]):
        if exception := _EXCEPTION.search(report["error"] or ""):
            report["cause"], report["error_type"] = exception[0], exception[1]
        notes = filter(None, map(_CHANGED_INPUT.fullmatch, report["notes"]))
        report["changed_inputs"] = {note[1]: note[0] for note in notes}
        bound = report["changes"]["bound"]
        report["changes"]["functions"] = [name for name, shape in bound.items() if shape == "function"]


def _through(code: str, line: int) -> str:
    """The code up to the end of the statement at `line`.

    A rerun's plan of commit 79dac95 also holds the statements after a wait, which never ran.
    """
    tree = tree_of(code)
    ends = (node.end_lineno for node in (tree.body if tree else ()) if line <= (node.end_lineno or 0))
    return "\n".join(code.split("\n")[: next(ends, None)])
