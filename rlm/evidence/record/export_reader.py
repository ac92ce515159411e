"""Reads an exported notebook or script without running any of it.

Whatever is not the export's own frame is a step, so the code that is repeated is the code that a reader sees.
"""

import ast
import builtins
import json
import keyword
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlm.errors import InputError
from rlm.events import CopiedLiteral, StoredInput
from rlm.evidence.record.call_log import taken_on_trust
from rlm.evidence.record.export_format import ASIDE, CAUTION, FORMAT, SETUP_IMPORTS, closing_finals
from rlm.evidence.record.run_record import RunRecord
from rlm.evidence.record.visible_text import Sections, Shown, in_comments, in_markdown, of_outputs
from rlm.support.files import require_format
from rlm.support.names import KERNEL_NAMES
from rlm.support.syntax import tree_of
from rlm.views.code.cells import Binding, Cell
from rlm.views.steps import Step

_TITLE = re.compile(r"(?:# %%|####) (.*)")
_STEP = re.compile(r"Step (\d+)")
_GUEST = re.compile(r"rlm\.guest\.\w+:\w+|contextfields:source")


def read_export(path: Path) -> RunRecord:
    try:
        text = path.read_text(encoding="utf-8-sig")
        shown, pieces = _of_notebook(text) if path.suffix.lower() == ".ipynb" else _of_script(text)
        return _Reader(path.absolute().parent.resolve()).read(shown, pieces)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError, AttributeError, SyntaxError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is no export that can be repeated: {cause}.") from None


def _of_notebook(text: str) -> tuple[Shown, list[tuple[str, str]]]:
    """Splits a notebook into what it shows, and each piece of code with its title."""
    sections, outputs, run_again, pieces, title = Sections(), {}, set(), [], ""
    for cell in json.loads(text)["cells"]:
        source = "".join(cell["source"])
        if cell["cell_type"] == "code":
            step, is_run = _STEP.match(title), cell.get("execution_count")
            if cell.get("outputs") and (step or not is_run):  # To clear an output misstates nothing.
                outputs[int(step[1]) if step else 0] = of_outputs(cell["outputs"])
                run_again |= {int(step[1])} if step and is_run else set()
            pieces.append((title, source))
            title = ""
        elif heading := _TITLE.match(source):
            title = heading[1]
        elif not pieces:
            sections += in_markdown(source.replace(f"*{CAUTION}*", ""))
    return Shown(is_notebook=True, sections=sections, outputs=outputs, run_again=frozenset(run_again)), pieces


def _of_script(text: str) -> tuple[Shown, list[tuple[str, str]]]:
    lines, body = text.split("\n"), ast.parse(text).body
    shown = Shown(is_notebook=False, sections=in_comments("\n".join(lines[: body[0].lineno - 1])))
    inside = {number for node in body for number in range(node.lineno, (node.end_lineno or 0) + 1)}
    pieces: list[tuple[str, list[str]]] = [("", [])]
    for number, line in enumerate(lines, 1):
        if number not in inside and line.startswith("# %% "):
            pieces.append((line[5:], []))
        else:
            pieces[-1][1].append(line)
    return shown, [(title, "\n".join(code).strip("\n")) for title, code in pieces]


class _Reader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._name = ""
        """The name of the variable that holds the `Replay`."""
        self._record: dict[str, Any] = {}

    def read(self, shown: Shown, pieces: list[tuple[str, str]]) -> RunRecord:
        entries = [entry for title, code in pieces for entry in self._entries(title, code)]
        if not (record := self._record):
            raise ValueError("it has no set-up cell")
        if record["answer"] is None and shown.section("Answer") is None:
            raise ValueError("its run has no accepted answer")
        return RunRecord(
            session_id=str(record["session"]),
            task=shown.section("Question") or "Repeat the exported steps.",
            asked=shown.section("Question") or "",
            entries=entries,
            answer=record["answer"],
            answer_step=None,
            calls=record["calls"],
            had_cluster=bool(record["dask"]),
            needs_watching=bool(record.get("watched")),
            replies=record.get("replies", {}),
            profiles=record.get("profiles", {}),
            remarks=tuple(_taken_on_trust(record)),
            output_schema=record.get("output_schema"),
            intended=tuple((operation, kind) for operation, kind in record.get("intended", ())),
            copied=tuple(CopiedLiteral(**literal) for literal in record.get("copied", ())),
            shown=replace(shown, digests=dict(record.get("shown", {}))),
        )

    def _entries(self, title: str, code: str) -> Iterator[Cell | Binding]:
        first, _, rest = code.partition("\n")
        if first.startswith("%%replay"):
            rules = dict(word.split("=") for word in first.split()[1:])
            yield self._cell(title, rest, {"step": 0, **rules})
            return
        try:
            body = ast.parse(code).body
        except SyntaxError:  # The kernel reads IPython's syntax too, or gives the error.
            yield self._cell(title, code)
            return
        framed = [self._frame(title, node) for node in body]
        if body and all(entries is None for entries in framed):
            yield self._cell(title, code)
            return
        for node, entries in zip(body, framed, strict=True):
            yield from (
                [self._cell(title, ast.get_source_segment(code, node) or "")] if entries is None else entries
            )

    def _frame(self, title: str, node: ast.stmt) -> list[Cell | Binding] | None:
        """The entries that a statement of the export's own frame stands for, or None for any other."""
        if not self._record:
            return [] if self._sets_up(node) else None
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=call) if found := self._call(call, "value"):
                return [Binding(values={name: self._record["values"][ast.literal_eval(found.args[0]) - 1]})]
            case ast.Expr(value=call) if found := self._call(call, "load"):
                return [Binding(inputs=(self._input(found),))]
            case ast.Expr(value=call) if found := self._call(call, "run"):
                rules = {str(option.arg): ast.literal_eval(option.value) for option in found.keywords}
                return [self._cell(title, ast.literal_eval(found.args[0]), {"step": 0, **rules})]
        return (
            [] if ast.unparse(node) in (f"{self._name}.confirm()", f"print({self._name}.confirm())") else None
        )

    def _sets_up(self, node: ast.stmt) -> bool:
        match node:
            case ast.Assign(
                targets=[ast.Name(id=name)],
                value=ast.Call(
                    func=ast.Name(id="Replay"), args=[_, ast.Call(args=[ast.Constant(value=str(text))])]
                ),
            ):
                self._name, self._record = name, json.loads(text)
                require_format(self._record["format"], FORMAT)
                _require_own_functions(self._record["functions"])
                return True
        return ast.unparse(node) in SETUP_IMPORTS.splitlines()

    def _call(self, node: ast.expr, method: str) -> ast.Call | None:
        return (
            node
            if isinstance(node, ast.Call) and ast.unparse(node.func) == f"{self._name}.{method}"
            else None
        )

    def _cell(self, title: str, code: str, rules: Mapping[str, Any] = {}) -> Cell:
        """Makes a cell of the run from a piece of code.

        `rules` are the arguments of `Replay.run`, for a cell that is not plain Python.
        """
        if not self._record:
            raise ValueError("it has code before its set-up")
        if (ends := rules.get("ends", "ok")) not in ("ok", "error", "stopped"):
            raise ValueError(f"a step cannot end as {ends!r}")
        titled, tree = _STEP.match(title), tree_of(code)
        number = int(rules.get("step", titled[1] if titled else 0))
        return Cell(
            step=Step(number, "", code, status=ends),
            run=0 if 0 < number < self._record.get("first_step", 0) else 1,
            needed=not (number and title.endswith(ASIDE)),
            line=int(rules["line"]) if "line" in rules else None,
            answers=("stopped at" not in title)
            if ends == "stopped"
            else bool(tree and closing_finals(tree.body)),
            functions=self._record["functions"],
        )

    def _input(self, call: ast.Call) -> StoredInput:
        name, inputs = ast.literal_eval(call.args[0]), self._record["inputs"]
        number = next(
            (ast.literal_eval(option.value) for option in call.keywords if option.arg == "number"), None
        )
        fields = dict(inputs[number - 1 if number else [stored["name"] for stored in inputs].index(name)])
        match call.args[1:]:
            case [ast.Call(func=ast.Name(id="Path"), args=[ast.Constant(value=str(written))])]:
                path = self._beside(Path(written))
            case _:
                path = None
        table = fields.get("table") and {**fields["table"], "path": path or ""}
        kept = {key: fields[key] for key in fields.keys() & {"files", "others", "reading", "database"}}
        hashes = {key: fields[key] for key in ("schema_hash", "content_hash")}
        return StoredInput(
            name=name, parcel={"stream": None, "blobs": []}, path=path, table=table, **kept, **hashes
        )

    def _beside(self, written: Path) -> str | None:
        """Finds an input in the export's folder: at its written path, or by the end of that path."""
        places = (
            self._folder / written,
            *(self._folder.joinpath(*written.parts[-depth:]) for depth in (1, 2, 3)),
        )
        found = (place.resolve() for place in places if place.exists())
        return next(
            (str(place) for place in found if place.is_relative_to(self._folder) and place != self._folder),
            None,
        )


def _require_own_functions(functions: dict[str, dict[str, str]]) -> None:
    """Refuses a function in the hidden record that would give another meaning to the code that is shown."""
    for name, spec in functions.items():
        is_ours = name in KERNEL_NAMES and all(_GUEST.fullmatch(target) for target in spec.values())
        is_tool = (
            not spec and name.isidentifier() and not keyword.iskeyword(name) and name not in ("pd", "np")
        )
        if not (is_ours or is_tool) or (hasattr(builtins, name) and not is_tool):
            raise ValueError(f"its record defines {name!r}, which is no kernel function")


def _taken_on_trust(record: dict[str, Any]) -> Iterator[str]:
    yield from taken_on_trust(record["calls"], record["functions"], "the export's own record")
    if record["values"]:
        yield "Values that the host had bound come from the export's own record, and are taken on trust."
