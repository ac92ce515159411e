"""Finds the `module:attribute` under which another process can import an agent."""

import ast
import inspect
import sys
from pathlib import Path
from types import ModuleType

_GUARD = "__name__ == '__main__'"


def origin_of(agent: object) -> dict[str, str] | None:
    for name, module in sorted(sys.modules.items(), key=lambda item: item[0] == "__main__"):
        if not isinstance(module, ModuleType) or not str(vars(module).get("__file__")).endswith(".py"):
            continue
        attribute = next((key for key, value in list(vars(module).items()) if value is agent), None)
        if attribute and _imports_quietly(module):
            file = Path(module.__file__ or "").absolute()
            name = module.__spec__.name if module.__spec__ else file.stem
            depth = name.count(".") + (file.name == "__init__.py")
            if all(part.isidentifier() for part in name.split(".")):
                return {"agent": f"{name}:{attribute}", "folder": str(file.parents[depth])}
    return None


def _imports_quietly(module: ModuleType) -> bool:
    """Whether importing this module would start no run.

    A script that is starting this run from its top level would start another.
    """
    for frame in inspect.stack(context=0):
        if frame.function == "<module>" and frame.frame.f_globals is vars(module):
            return any(
                isinstance(node, ast.If)
                and ast.unparse(node.test) == _GUARD
                and node.lineno <= frame.lineno <= (node.body[-1].end_lineno or 0)
                for node in ast.parse(Path(frame.filename).read_bytes()).body
            )
    return module.__name__ != "__main__"
