"""`recall` and `remember`, over the embedded store or the user's own."""

import functools
import hashlib
import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from rlm.abilities.ability import Function, origin
from rlm.abilities.knowledge.source import SAY_USED, Source, as_queries
from rlm.context.wording import delimited
from rlm.events import Remembered
from rlm.prompts import prompt
from rlm.store.memory import Fact, Memory
from rlm.support.threads import call_users, in_thread
from rlm_kernels.errors import HostCallError

FACT_CHARS = 2000
_PER_QUERY = 5


class Recalling(Source):
    kind, most_chars, share = "memory", 3000, 0.12

    @functools.cached_property
    def _store(self) -> Any:
        given = self.run.settings.memory
        return Memory(given) if isinstance(given, str) else given

    @property
    def _can_add(self) -> bool:
        given = self.run.settings.memory
        return isinstance(given, str) or hasattr(given, "add")

    async def prepare(self) -> None:
        await in_thread(lambda: self._store)

    def section(self) -> str:
        return " ".join([prompt("recall"), *([prompt("remember")] if self._can_add else [])])

    def functions(self) -> Mapping[str, Function]:
        functions = {**super().functions(), "recall": Function(self.recall, prompt("recall"))}
        if self._can_add:
            functions["remember"] = Function(self.remember, prompt("remember"))
        return functions

    def briefing(self) -> str:
        return self._text(self.loaded())

    async def recall(self, queries: object, limit: int = _PER_QUERY) -> list[str]:
        asked = as_queries(queries, "recall()")
        if not isinstance(limit, int) or limit < 1:
            raise HostCallError(f"recall(limit=) must be a positive whole number, not {limit!r}.")
        found = [await self._search(query, limit) for query in asked]
        # Each query's best comes before any query's second best, in case not all fit the prompt.
        facts = {fact.id: fact for rank in itertools.zip_longest(*found) for fact in rank if fact}
        lines = {key: _line(fact) for key, fact in facts.items()}
        self.record(lines, asked)
        if origin().step:
            missed = [query[:100] for query, hits in zip(asked, found, strict=True) if not hits]
            self.run.prompt.tell(
                f"{self._text(lines)}\n{f'Nothing matches {missed[:10]}.' if missed else ''}".strip()
            )
        return [fact.text for fact in facts.values()]

    async def remember(self, fact: object) -> str:
        if not isinstance(fact, str) or not 0 < len(fact.strip()) <= FACT_CHARS:
            raise HostCallError(f"remember() takes one fact, as text of at most {FACT_CHARS:,} characters.")
        step = origin().step
        source = f"session {self.run.journal.session_id}, " + (f"step {step}" if step else "a person's cell")
        if self.run.settings.rehearse:  # One task's answer must not reach the next through the store.
            return _as_fact(fact).id
        added = await self._call(self._store.add, fact, source)
        key = added.id if isinstance(added, Fact) else _as_fact(fact).id
        self.run.journal.append(Remembered(id=key, fact=fact, origin=source))
        return key

    async def _search(self, query: str, limit: int) -> list[Fact]:
        if isinstance(self._store, Memory):
            return list(await self._call(self._store.search, query, limit))
        hits = await self._call(getattr(self._store, "search", self._store), query)
        if isinstance(hits, str | Mapping) or not isinstance(hits, Iterable):
            raise HostCallError(f"The memory's search must return a list, not a {type(hits).__name__}.")
        return [_as_fact(hit) for hit in itertools.islice(hits, limit)]

    async def _call(self, function: Callable[..., Any], *args: object) -> Any:
        try:
            return await call_users(function, *args)
        except Exception as error:
            self.run.warn(failure := f"The memory failed: {type(error).__name__}: {error}")
            raise HostCallError(failure) from error

    def _text(self, lines: Mapping[str, str]) -> str:
        listed = self.fitted(lines, "recall() returns them all")
        return listed and f"Recalled facts, which may be out of date. {SAY_USED}\n{delimited(listed)}"


def _as_fact(hit: object) -> Fact:
    match hit:
        case Fact():
            return hit
        case str():
            return Fact("f" + hashlib.sha256(hit.encode(errors="replace")).hexdigest()[:8], hit)
        case {"text": str(text), **more}:
            return Fact(str(more.get("id", _as_fact(text).id)), text, str(more.get("origin", "")))
    raise HostCallError(f'A search of the memory must give text or {{"text": ...}}, not {hit!r:.100}.')


def _line(fact: Fact) -> str:
    source = ", ".join(filter(None, (fact.origin, fact.added[:10])))
    return f"[{fact.id}] {fact.text}" + (f" ({source})" if source else "")
