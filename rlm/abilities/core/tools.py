"""Puts each tool in the kernel under its own name."""

from collections.abc import Mapping
from typing import Any

from rlm.abilities.ability import Ability, Function
from rlm.abilities.core.distilling import is_distilling
from rlm.abilities.handle import RunHandle
from rlm.options.tools import Tool, ToolCall
from rlm.schema.contracts import Mismatch
from rlm_kernels.errors import HostCallError

DOC_CHARS = 10_000
"""Longer tool docs leave the system prompt, and load through `discover`."""
_SHARE_OF_PROMPT = 0.25


def needs_catalogue(run: RunHandle) -> bool:
    return sum(len(tool.doc) for tool in run.settings.tools) > min(
        DOC_CHARS, run.prompt.room(_SHARE_OF_PROMPT)
    )


class Tools(Ability):
    def __init__(self, run: RunHandle) -> None:
        super().__init__(run)
        self._in_catalogue = needs_catalogue(run)

    def section(self) -> str:
        if self._in_catalogue or is_distilling(self.run):
            return ""
        docs = (f"- {tool.doc}" for tool in self.run.settings.tools)
        return "\n".join(["Tools, which are plain functions in the kernel:", *docs])

    def functions(self) -> Mapping[str, Function]:
        return {tool.name: as_function(self.run, tool) for tool in self.run.settings.tools}


def as_function(run: RunHandle, tool: Tool) -> Function:
    async def handler(*args: Any, **kwargs: Any) -> Any:
        try:
            arguments = tool.bind(args, kwargs)
        except Mismatch as error:
            raise HostCallError(
                f"{tool.name}() was not called: {error}. Its signature is {tool.doc[:500]}"
            ) from None
        return await run.call_tool(ToolCall(tool, arguments))

    return Function(handler, tool.doc, recorded=False)  # It is journalled as a `ToolCalled` instead.
