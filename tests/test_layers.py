"""What import-linter cannot see: circles within a layer, and modules that are named in strings."""

import ast
import collections
import graphlib
import re
import tomllib
from importlib import import_module

import grimp

from tests.support import ROOT

PACKAGES = {"rlm": ROOT, "contextfields": ROOT, "rlm_kernels": ROOT / "kernels"}
GRAPH = grimp.build_graph(*PACKAGES, cache_dir=None)
CONTRACTS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
RELATIVE = {
    "rlm.rowchecks.checks.table": "rlm.rowchecks.checks",
    "rlm.rowchecks.backends.sql.rules": "rlm.rowchecks.backends.sql",
    "rlm.abilities.registry": "rlm.abilities",
    "contextfields.readers.registry": "contextfields.readers.formats",
}
"""Where strings name modules from, if not from the top."""


def tree_of(module):
    path = PACKAGES[module.partition(".")[0]] / module.replace(".", "/")
    return ast.parse((path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text())


def references():
    """Each `module:name`, and each of our modules by its whole name, with the module that says it."""
    # The first is the public surface, and the second lists what stored data names.
    for module in sorted(GRAPH.modules - {"rlm", "rlm_kernels.migrations"}):
        base = next((f"{base}." for start, base in RELATIVE.items() if module.startswith(start)), "")
        for node in ast.walk(tree_of(module)):
            if isinstance(node, ast.Constant) and isinstance(text := node.value, str):
                target, _, name = text.partition(":")
                is_ours = base or target.partition(".")[0] in PACKAGES
                if is_ours and re.fullmatch(r"[a-z_.]+:\w+", text):
                    yield module, base + target, name
                elif "." in text and text in GRAPH.modules:
                    yield module, text, ""


def layer_of(module, contract):
    start = "".join(f"{container}." for container in contract.get("containers", ()))
    part = module.removeprefix(start).partition(".")[0] if module.startswith(start) else None
    return next(((at, part) for at, line in enumerate(contract["layers"]) if part in line.split()), None)


def test_no_modules_import_each_other_in_a_circle():
    imports = {module: GRAPH.find_modules_directly_imported_by(module) for module in GRAPH.modules}
    assert set(graphlib.TopologicalSorter(imports).static_order()) == GRAPH.modules


def test_no_folder_holds_more_modules_than_a_reader_can_take_in():
    folders = collections.Counter(
        module.rpartition(".")[0] for module in GRAPH.modules if not GRAPH.find_children(module)
    )
    assert {folder: count for folder, count in folders.items() if count > 20} == {}


def test_a_module_named_in_a_string_exists_and_is_not_above():
    found = list(references())
    assert ("rlm.abilities.registry", "rlm.abilities.core.answering", "Answering") in found
    for module, target, name in found:
        assert target in GRAPH.modules, f"{module} names {target}"
        assert not name or hasattr(import_module(target), name), f"{module} names {target}:{name}"
        for contract in (contract for contract in CONTRACTS if contract["type"] == "layers"):
            own, other = layer_of(module, contract), layer_of(target, contract)
            assert not (own and other) or own == other or own[0] < other[0], f"{module} names {target}"
