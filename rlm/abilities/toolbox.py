"""Puts each tool in the kernel under its own name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rlm.abilities.distilling import is_distilling
from rlm.contracts import Mismatch
from rlm.engine.ability import Ability, Function, ToolCall
from rlm.engine.calls import call_tool
from rlm.engine.run import Run
from rlm.tools import Tool
from rlm_kernels.errors import HostCallError

DOC_CHARS = 10_000
"""Longer tool docs leave the system prompt, and load through `discover`."""
_SHARE_OF_PROMPT = 0.25


def needs_catalogue(run: Run) -> bool:
    # Before the first question no model is open, so there is no prompt and no bound.
    prompt = getattr(run.engine, "prompt", None)
    most = min(DOC_CHARS, (prompt.bound * _SHARE_OF_PROMPT).safe_chars) if prompt else DOC_CHARS
    return sum(len(tool.doc) for tool in run.settings.tools) > most


class Toolbox(Ability):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._in_catalogue = needs_catalogue(run)

    def section(self) -> str:
        if self._in_catalogue or is_distilling(self.run):
            return ""
        docs = (f"- {tool.doc}" for tool in self.run.settings.tools)
        return "\n".join(["Tools, which are plain functions in the kernel:", *docs])

    def functions(self) -> Mapping[str, Function]:
        return {tool.name: as_function(self.run, tool) for tool in self.run.settings.tools}


def as_function(run: Run, tool: Tool) -> Function:
    async def handler(*args: Any, **kwargs: Any) -> Any:
        try:
            arguments = tool.bind(args, kwargs)
        except Mismatch as error:
            raise HostCallError(
                f"{tool.name}() was not called: {error}. Its signature is {tool.doc[:500]}"
            ) from None
        return await call_tool(run, ToolCall(tool, arguments))

    return Function(handler, tool.doc, recorded=False)  # It is journalled as a `ToolCalled` instead.
