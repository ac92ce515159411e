"""The files that a run has saved, read from the journal."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from rlm import events as e
from rlm.store.journal import Events, Journal


@dataclass(frozen=True, kw_only=True)
class Artifact:
    """A file that a run saved. It serves wherever a path does.

    Attributes:
        path: In the session's folder. It is never rewritten: a later revision has a path of its own.
        step: The step that saved it. None for a person's cell.
        child: The session of the child agent that saved it.
    """

    name: str
    path: Path
    sha256: str
    size: int
    step: int | None
    rows: int | None = None
    revision: int = 1
    child: str | None = None

    def __fspath__(self) -> str:
        return str(self.path)


def place(session_folder: Path, sha256: str, name: str) -> Path:
    return session_folder / "artifacts" / sha256[:12] / name


def artifacts_of(journal: Events, run: int | None = None) -> list[Artifact]:
    """The latest revision of each file, from one run or from all."""
    folder = journal.folder if isinstance(journal, Journal) else None
    latest: dict[str, Artifact] = {}
    for saved in journal.of(e.ArtifactSaved, run):
        latest[saved.name] = Artifact(
            name=saved.name,
            path=place(folder, saved.sha256, saved.name) if folder else Path(saved.path),
            sha256=saved.sha256,
            size=saved.size,
            step=saved.step,
            rows=saved.rows,
            revision=latest[saved.name].revision + 1 if saved.name in latest else 1,
            child=saved.child,
        )
    return list(latest.values())


def latest_saves(journal: Events, run: int) -> list[e.ArtifactSaved]:
    return list({saved.name: saved for saved in journal.of(e.ArtifactSaved, run)}.values())


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def altered(artifacts: list[Artifact]) -> list[str]:
    """A warning for each artifact whose stored copy is not what was saved."""
    changed = (
        artifact
        for artifact in artifacts
        if artifact.path.is_file() and digest(artifact.path) != artifact.sha256
    )
    return [f"The session's copy of {artifact.name} has changed since it was saved." for artifact in changed]
