"""Reads a stored run by its session's id."""

from rlm.store.folder import SessionFolder
from rlm.views.report.run_report import RunReport
from rlm.views.result import read_result


def report_of(session_id: str, run: int | None = None) -> RunReport:
    folder = SessionFolder.find(session_id)
    driven = folder.is_driven()  # First, so that a run which ends meanwhile is not taken for crashed.
    return RunReport(read_result(folder.read(), run=run), driven=driven)
