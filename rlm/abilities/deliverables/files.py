"""Artifacts on disk: whether one opens, and copying it to the user's folder."""

import json
import os
import shutil
import zlib
from collections.abc import Callable
from pathlib import Path

from rlm import events as e
from rlm.presentation.office import ActiveContent, require_inert_workbook
from rlm.store.journal import Events
from rlm.support.filenames import format_of
from rlm.support.files import replacing
from rlm.views.artifacts import Artifact, digest


def fault_in(path: Path, name: str, sha256: str) -> str | None:
    """Why the file at `path` cannot be delivered as `name`."""
    try:
        if digest(path) != sha256:
            return f"{name} no longer has the hash with which it was saved"
        _OPENERS[format_of(name)](path)
    except ActiveContent as error:
        return f"{name} cannot be handed over, because {error}"
    except Exception as error:  # Each library has errors of its own.
        return f"{name} does not open ({error})"
    return None


def collect(journal: Events, artifact: Artifact, out: Path) -> str | None:
    """Copies an artifact into `out`, or raises `OSError`. Returns a warning if it got another name."""
    target, warning = out / artifact.name, None
    if os.path.lexists(target) and not _may_replace(journal, target):
        target = target.with_stem(f"{target.stem}.{journal.session_id}")
        warning = f"{out / artifact.name} was already there and is kept. The new file is {target.name}."
    out.mkdir(parents=True, exist_ok=True)
    with replacing(target, 0o666, durable=False) as draft:
        shutil.copyfile(artifact.path, draft)
    return warning


def _may_replace(journal: Events, target: Path) -> bool:
    """Whether a saved file may replace the file at `target`.

    The model chooses most names, so it replaces only its own files and those that the user asked for.
    """
    inputs = (
        file
        for added in journal.of(e.InputsAdded)
        for stored in added.inputs
        for file in (*stored.files, *stored.others)
    )
    if not target.is_file() or target.resolve() in {Path(file.path).resolve() for file in inputs}:
        return False
    started = journal.last(e.RunStarted)
    if started and target.name in started.settings.get("deliverables", ()):
        return True
    return digest(target) in {saved.sha256 for saved in journal.of(e.ArtifactSaved)}


def _open_text(path: Path) -> None:
    if not path.read_text("utf-8").strip():
        raise ValueError("it is empty")


def _open_csv(path: Path) -> None:
    """Checks that a CSV file has a header and no open quote.

    It reads by line, since the csv module refuses long fields unless a limit is raised for the whole process.
    """
    with path.open(encoding="utf-8", newline="") as file:
        quotes = [line.count('"') % 2 for line in file if line.strip()]
    if not quotes or sum(quotes) % 2:
        raise ValueError("a quote is not closed" if quotes else "it has no header")


def _open_xlsx(path: Path) -> None:
    from python_calamine import CalamineWorkbook

    require_inert_workbook(path)
    with path.open("rb") as file:
        if not CalamineWorkbook.from_filelike(file).sheet_names:
            raise ValueError("it has no sheet")


def _open_docx(path: Path) -> None:
    import docx

    docx.Document(str(path))


def _open_parquet(path: Path) -> None:
    import pyarrow.parquet

    pyarrow.parquet.read_metadata(path)


def _open_png(path: Path) -> None:
    data, at, kind = path.read_bytes(), 8, b""
    if not data.startswith(b"\x89PNG\r\n\x1a\n"):
        raise ValueError("it is not a PNG image")
    while kind != b"IEND":
        end = at + 8 + int.from_bytes(data[at : at + 4])
        if zlib.crc32(data[at + 4 : end]).to_bytes(4) != data[end : end + 4]:
            raise ValueError("the image is damaged or cut off")
        kind, at = data[at + 4 : at + 8], end + 4


_OPENERS: dict[str, Callable[[Path], object]] = {
    "csv": _open_csv,
    "xlsx": _open_xlsx,
    "parquet": _open_parquet,
    "json": lambda path: json.loads(path.read_bytes()),
    "md": _open_text,
    "html": _open_text,
    "docx": _open_docx,
    "png": _open_png,
}
