"""Tools too many to describe in the prompt. All can be called; `discover` shows how."""

import functools
from typing import Any

from rlm.abilities.core.distilling import is_distilling
from rlm.abilities.knowledge.source import Catalogue, within
from rlm.options.tools import Tool
from rlm.prompts import prompt
from rlm.store.search import Index

_LIKELY, _LIKELY_CHARS = 8, 250
_PER_QUERY = 5


class ToolCatalogue(Catalogue):
    kind, most_chars, share = "tool", 6000, 0.2

    @functools.cached_property
    def _tools(self) -> dict[str, Tool]:
        return {tool.name: tool for tool in self.run.settings.tools}

    @functools.cached_property
    def _index(self) -> Index:
        return Index({name: tool.doc for name, tool in self._tools.items()})

    @functools.cached_property
    def _likely(self) -> str:
        names = self._index.search(self.run.task, _LIKELY)
        names = list(self._tools) if len(self._tools) <= _LIKELY else names
        return ", ".join(within(names, _LIKELY_CHARS))

    def section(self) -> str:
        if is_distilling(self.run):
            return ""
        likely = f" Likely: {self._likely}." if self._likely else ""
        return prompt("tool_catalogue", count=f"{len(self._tools):,}") + likely

    def knows(self, key: str) -> bool:
        return key in self._tools

    def briefing(self) -> str:
        return self._text(self.loaded())

    async def discover(self, queries: list[str]) -> dict[str, Any]:
        docs: dict[str, str] = {}
        for query in queries:
            names = [query] if query in self._tools else self._index.search(query, _PER_QUERY)
            docs |= {name: f"- {self._tools[name].doc}" for name in names}
            if not names:
                self.run.prompt.tell(f"No tool matches {query[:100]!r}. Try other words.")
        self.record(docs, queries)
        if docs:
            self.run.prompt.tell(self._text(docs))
        return {"found": {name: self._tools[name].doc for name in docs}}

    def _text(self, docs: dict[str, str]) -> str:
        listed = self.fitted(docs, "discover(tools=[name])[name] is the whole text")
        return listed and f"Tools, which are plain functions in the kernel:\n{listed}"
