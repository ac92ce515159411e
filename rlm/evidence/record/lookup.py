"""Reads a stored run by its session's id, or an exported one."""

import os
from pathlib import Path

from rlm.errors import InputError
from rlm.evidence.record.export_reader import read_export
from rlm.evidence.record.run_record import RunRecord, stored_run
from rlm.store.folder import SessionFolder
from rlm.views.report.run_report import RunReport
from rlm.views.result import read_result

Source = str | os.PathLike[str]
EXPORT_SUFFIXES = (".ipynb", ".py")


def report_of(session_id: str, run: int | None = None, *, scratch: bool = True) -> RunReport:
    folder = SessionFolder.find(session_id)
    driven = folder.is_driven()  # First, so that a run which ends meanwhile is not taken for crashed.
    return RunReport(read_result(folder.read(), run=run), driven=driven, scratch=scratch)


def recorded_run(source: Source, run: int | None) -> RunRecord:
    if isinstance(source, str) and not Path(source).suffix:
        return stored_run(SessionFolder.find(source).read(), run)
    if Path(source).suffix.lower() not in EXPORT_SUFFIXES:
        raise InputError(f"{source} is no session id, and no exported notebook (.ipynb) or script (.py).")
    if run is not None:
        raise InputError("An export holds one run, so there is none to choose.")
    return read_export(Path(source).expanduser())
