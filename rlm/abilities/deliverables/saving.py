"""The host's side of `save`, and the files that `final` must wait for."""

import re
from collections.abc import Mapping
from pathlib import Path

from rlm import events as e
from rlm.abilities import ancestry
from rlm.abilities.ability import Ability, Function, Stop, Verdict, origin
from rlm.abilities.core.typed_figures import setters, typed_in_file, warnings_of
from rlm.abilities.deliverables import files
from rlm.abilities.handle import RunHandle
from rlm.prompts import prompt
from rlm.support.filenames import RENDERING, format_of
from rlm.support.files import replacing
from rlm.support.threads import in_thread
from rlm.views import artifacts
from rlm_kernels.errors import HostCallError

_SHA256 = re.compile(r"[0-9a-f]{64}")


class Deliverables(Ability):
    """Stores the files that steps save, and holds back an answer until the required ones exist.

    A child that has deliverables of its own saves them with the top run, where the user looks.
    """

    def __init__(self, run: RunHandle) -> None:
        super().__init__(run)
        self._uncopied: dict[str, str] = {}
        """Why each of these files is not in `out`."""

    def section(self) -> str:
        wanted = self.run.settings.deliverables
        return prompt("deliverables", names=", ".join(wanted)) if wanted else ""

    def functions(self) -> Mapping[str, Function]:
        doc = (
            "save(value, filename) gives the user a .csv, .xlsx, .parquet, .json, .md, .html, .docx or "
            ".png file."
        )
        return {"save": Function(self.save, doc, guest="rlm.guest.saving:save")}

    async def save(self, name: str, sha256: str, rows: int | None, notes: list[str]) -> int:
        """Stores a file that the kernel has left in its outbox, under its hash."""
        top = ancestry.top(self.run)
        format_of(name)
        if not _SHA256.fullmatch(sha256):
            raise HostCallError("save() takes a value and a file name.")
        target = artifacts.place(top.journal.folder, sha256, name)
        saved = e.ArtifactSaved(
            name=name,
            path=str(target),
            sha256=sha256,
            size=await self._fetch(sha256, target),
            step=ancestry.calling_step(self.run),
            child=ancestry.child_id(self.run),
            rows=rows,
            warnings=self._typed_figures(name),
        )
        top.journal.append(saved, durable=True)
        for note in notes[:5]:
            top.warn(f"{name}: {note!s:.300}")
        await self._collect(name)
        return RENDERING

    async def start(self) -> None:
        await self._collect()  # The folder may have been named only now, on resuming.

    async def judge(self, answer: e.Answered) -> Verdict:
        saved = {artifact.name: artifact for artifact in self._artifacts()}
        faults = []
        for name in self.run.settings.deliverables:
            if name not in saved:
                faults.append(f"{name} has not been saved")
            elif fault := await in_thread(files.fault_in, saved[name].path, name, saved[name].sha256):
                faults.append(fault)
        if not faults and self.run.parent is None and (self._uncopied or self._has_childrens_files()):
            await self._collect()
            if self._uncopied:
                raise Stop("failed", " ".join(self._uncopied.values()))
        advice = "Call save(value, filename) for each, and then final again."
        return Verdict(refusal=f"Your answer must wait: {'; '.join(faults)}. {advice}" if faults else None)

    async def finish(self, status: e.Status) -> None:
        for failure in self._uncopied.values() if status != "failed" else ():
            ancestry.top(self.run).warn(failure)

    def _has_childrens_files(self) -> bool:
        return any(saved.child for saved in self.run.of(e.ArtifactSaved))

    def _typed_figures(self, name: str) -> tuple[str, ...]:
        started = self.run.last(e.StepStarted)
        if not (started and origin().step):
            return ()
        earlier = self.run.journal.of(e.StepFinished)
        figures = typed_in_file(started.code, setters(self.run.journal.events), name, self.run.task)
        return tuple(warnings_of(figures, earlier, name))

    def _artifacts(self) -> list[artifacts.Artifact]:
        top = ancestry.top(self.run)
        return artifacts.artifacts_of(top.journal, top.number)

    async def _fetch(self, sha256: str, target: Path) -> int:
        for folder in (target.parents[1], target.parent):
            folder.mkdir(mode=0o700, exist_ok=True)
        with replacing(target) as draft:
            await self.run.kernel.fetch(f"outbox/{sha256}", draft)
            if fault := await in_thread(files.fault_in, draft, target.name, sha256):
                raise HostCallError(f"Nothing was saved: {fault}.")
        return target.stat().st_size

    async def _collect(self, name: str | None = None) -> None:
        """Copies this file, or all of them, to `out`. What fails is noted, and tried again for the answer."""
        top = ancestry.top(self.run)
        for artifact in self._artifacts():
            if name not in (None, artifact.name):
                continue
            self._uncopied.pop(artifact.name, None)
            if out := top.settings.out:
                try:
                    if warning := await in_thread(files.collect, top.journal, artifact, Path(out)):
                        top.warn(warning)
                except OSError as error:
                    failure = (
                        f"{artifact.name} could not be copied to {out}: {error}. It is at {artifact.path}."
                    )
                    self._uncopied[artifact.name] = failure
            elif not top.settings.persist:
                top.warn(
                    f"{artifact.name} is deleted with the session, which is not stored. Pass out= or --out."
                )
