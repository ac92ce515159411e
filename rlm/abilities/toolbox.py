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


class Toolbox(Ability):
    def section(self) -> str:
        if is_distilling(self.run):
            return ""
        return "\n".join(
            [
                "Tools, which are plain functions in the kernel:",
                *(f"- {t.doc}" for t in self.run.settings.tools),
            ]
        )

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
