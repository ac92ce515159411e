"""What the kinds of knowledge share: showing it, keeping it through a compaction, `discover` and `used`."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from rlm.abilities.ability import Ability, Function, origin
from rlm.abilities.handle import RunHandle
from rlm.events import KnowledgeKind, KnowledgeLoaded, KnowledgeUsed
from rlm.support.text import clip, one_line
from rlm_kernels.errors import HostCallError

SAY_USED = "If you rely on one, say so with used(id, why)."


class Source(Ability):
    """One kind of knowledge. What it has shown is read from the journal, so it lasts for the session."""

    kind: ClassVar[KnowledgeKind]
    most_chars: ClassVar[int]
    share: ClassVar[float]
    """The share of the prompt that it may take, where that is less than `most_chars`."""

    @property
    def room(self) -> int:
        return min(self.most_chars, self.run.prompt.room(self.share))

    def functions(self) -> Mapping[str, Function]:
        doc = "used(id, why) records that you relied on a skill, tool, memory or note."
        return {"used": Function(functools.partial(_used, self.run), doc)}

    def loaded(self) -> dict[str, str]:
        """The texts that have been shown, by id, with the most recently loaded first."""
        texts: dict[str, str] = {}
        for event in reversed(self.run.journal.of(KnowledgeLoaded)):
            if event.kind == self.kind:
                texts |= {key: text for key, text in event.texts.items() if key not in texts}
        return texts

    def knows(self, key: str) -> bool:
        return key in self.loaded()

    def record(self, texts: Mapping[str, str], queries: Sequence[str] = ()) -> None:
        self.run.journal.append(
            KnowledgeLoaded(kind=self.kind, texts=dict(texts), queries=tuple(queries), step=origin().step)
        )

    def fitted(self, texts: Mapping[str, str], where: str, separator: str = "\n") -> str:
        """Joins whole texts while there is room, and lists the other ids with `where` to read them."""
        kept: list[str] = []
        left_out, room = [], self.room
        for key, text in texts.items():
            text = self.run.prompt.redact(text)  # Before any cut, since a hook would not know half a secret.
            if len(text) <= room or not kept:
                kept.append(clip(text, room, where))
                room -= len(kept[-1]) + len(separator)
            else:
                left_out.append(key)
        if left_out:
            kept.append(
                f"{len(left_out):,} more did not fit ({one_line(', '.join(left_out), 200)}); {where}."
            )
        return separator.join(kept)


class Catalogue(Source):
    """Knowledge that `discover` loads by name or by query."""

    def functions(self) -> Mapping[str, Function]:
        doc = (
            "discover(skills=[...], tools=[...]) loads each by name or by a few words, and returns the texts."
        )
        discover = Function(functools.partial(_discover, self.run), doc, guest="rlm.guest.knowledge:discover")
        return {**super().functions(), "discover": discover}

    async def discover(self, queries: list[str]) -> dict[str, Any]:
        """Loads what the queries ask for.

        It returns the texts by id under `found`, and what the kernel must import under `modules`.
        """
        raise NotImplementedError


def as_queries(given: object, function: str) -> list[str]:
    queries = [given] if isinstance(given, str) else list(given) if isinstance(given, Iterable) else []
    if not queries or not all(isinstance(query, str) and query.strip() for query in queries):
        raise HostCallError(f'{function} takes a list of names or queries, such as ["vendor limits"].')
    return queries


def within(parts: Iterable[str], chars: int) -> list[str]:
    """The parts that fit in `chars`, allowing two characters between them."""
    kept = []
    for part in parts:
        if len(part) + 2 <= chars:
            kept.append(part)
            chars -= len(part) + 2
    return kept


async def _discover(run: RunHandle, skills: object = None, tools: object = None) -> dict[str, Any]:
    wanted = {kind: given for kind, given in (("skill", skills), ("tool", tools)) if given}
    catalogues: dict[str, Catalogue] = {catalogue.kind: catalogue for catalogue in run.abilities(Catalogue)}
    if not wanted or wanted.keys() - catalogues.keys():
        raise HostCallError(f"Here, discover() takes {' or '.join(f'{kind}s=[...]' for kind in catalogues)}.")
    reply: dict[str, Any] = {"found": {}, "modules": {}}
    for kind, given in wanted.items():
        for part, values in (await catalogues[kind].discover(as_queries(given, "discover()"))).items():
            reply[part] |= values
    return reply


async def _used(run: RunHandle, id: object, why: object = "") -> None:
    key = str(id).strip("[] ")
    source = next((source for source in run.abilities(Source) if source.knows(key)), None)
    if source is None:  # Bookkeeping must not cost the step its answer.
        run.prompt.tell(
            f"used() recorded nothing: nothing with the id {one_line(key, 80)!r} has been loaded."
        )
    else:
        why = one_line(str(why), 500)
        run.journal.append(KnowledgeUsed(kind=source.kind, id=key, why=why, step=origin().step))
