"""Finds figures that reach `final`, `draft` or `save` as literals, which no computation stands behind."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from rlm.events import Answered, Committed, Drafted, Event, PersonRan, StepFinished, StepStarted
from rlm.store.journal import Events
from rlm.support.printed import FIGURE, number, shows_figure
from rlm.support.syntax import tree_of
from rlm.views.steps import shown
from rlm_kernels.reports import PersonReport

_WRAPPERS = frozenset({"round", "float", "int", "str", "Decimal", "abs", "sorted", "list", "tuple", "set"})
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
_NO_FINDING = re.compile(
    r"<style.*?</style>|<[^<>\n]*>"  # HTML's own numbers.
    r"|^[ \t>]*(?:#+ *\d+(?:\.\d+)*\.?|\d+[.)]) "  # A numbered heading or item.
    rf"|\b\d\d? {_MONTH}\b|\b{_MONTH} \d\d?\b(?![.,]\d)|\d+(?:/\d+)+|\b\d\d?:\d\d"
    r"|(?<![\d.,])(?:19|20)\d\d\b(?![.,]\d)"
    r"|(?i:\b(?:top|first|section|table|figure|appendix|note|step|page|ISA|IFRS|IAS)) \d+\b(?![.,]\d)",
    re.MULTILINE | re.DOTALL,
)
_DEPTH = 8


def typed_figures(code: str, code_that_set: Callable[[str], str]) -> list[str]:
    """The figures that are typed into the value of `final`.

    `code_that_set` gives the earlier step that last changed a variable.
    """
    return figures_of(_calls(code, "final", code_that_set))


def typed_in_file(code: str, code_that_set: Callable[[str], str], name: str, task: str) -> list[str]:
    """The figures that are typed into a saved file.

    A memo's dates and numbered headings, and the task's own thresholds, are left out.
    """
    given = {number(figure) for figure in FIGURE.findall(task)}
    calls = [[without_numbering(node) for node in call] for call in _calls(code, "save", code_that_set, name)]
    return [figure for figure in figures_of(calls) if number(figure) not in given]


def warnings_of(figures: list[str], earlier: Sequence[StepFinished], place: str) -> list[str]:
    seen = [figure for figure in figures if steps_showing(figure, earlier)]
    unseen = [figure for figure in figures if figure not in seen]
    groups = ((True, seen), (False, unseen))
    return [typed_warning(group, place, was_shown=was_shown) for was_shown, group in groups if group]


def typed_warning(figures: list[str], place: str, *, was_shown: bool) -> str:
    who = "An earlier step" if was_shown else "No earlier step"
    return f"The model typed {_listed(figures)} into {place} instead of computing it. {who} showed it."


def typed_drafts(journal: Events, candidate: Drafted | Answered) -> dict[int, list[str]]:
    """The figures typed into this draft and into those that it took with `draft.get`, by version."""
    calls = calls_behind(journal, candidate)
    earlier = [draft for draft in journal.of(Drafted, candidate.run) if draft.seq < candidate.seq]
    typed: dict[int, list[str]] = {}
    for version in dict.fromkeys(_versions_taken(calls)):
        sources = [
            draft
            for draft in earlier
            if (draft.version == version if version else draft.value == candidate.value)
        ]
        typed |= typed_drafts(journal, sources[-1]) if sources else {}
    if isinstance(candidate, Drafted) and (figures := figures_of(calls)):
        typed[candidate.version] = figures
    return typed


def setters(events: Sequence[Event]) -> Callable[[str], str]:
    """Makes a function from a variable's name to the code of the step in `events` that last changed it.

    There is none if a person's cell, or their answer to a question, has changed it since.
    """

    def code_that_set(name: str) -> str:
        for event in reversed(events):
            match event:
                case StepFinished() if name in event.report.changes.bound:
                    return event.code
                case PersonRan(cell=PersonReport(changes=changes)) | Committed(changes=changes):
                    if name in changes.bound:
                        return ""
        return ""

    return code_that_set


def steps_showing(figure: str, earlier: Iterable[StepFinished]) -> list[StepFinished]:
    """The steps whose output showed a figure, except those that printed what they had typed themselves."""
    return [
        step
        for step in earlier
        if shows_figure(shown(step.report), figure) and not _prints_typed(step, figure)
    ]


def _prints_typed(step: StepFinished, figure: str) -> bool:
    tree = _parse(step.code)
    last = [node.value for node in tree.body[-1:] if isinstance(node, ast.Expr)]
    printed = [
        argument
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "print"
        for argument in node.args
    ]
    parts = (part for value in (*printed, *last) for part in _ingredients(value, tree, lambda _: "", _DEPTH))
    return any(
        number(typed) == number(figure) for part in parts for typed in figures_in(part) if "e" not in typed
    )


def calls_behind(journal: Events, candidate: Drafted | Answered) -> list[list[ast.expr]]:
    code = next(
        (started.code for started in reversed(journal.of(StepStarted)) if started.step == candidate.step), ""
    )
    code_that_set = setters(journal.events[: candidate.seq])
    if isinstance(candidate, Answered):
        return _calls(code, "final", code_that_set)
    calls = _calls(code, "draft", code_that_set)
    versions = [draft.version for draft in journal.of(Drafted, candidate.run) if draft.step == candidate.step]
    return [calls[versions.index(candidate.version)]] if len(calls) == len(versions) else calls


def _calls(
    code: str, function: str, code_that_set: Callable[[str], str], file: str | None = None
) -> list[list[ast.expr]]:
    """The expressions that make up the value of each call to `function`, in the order written."""
    tree = _parse(code)
    values = [
        value
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == function
        if file is None or _may_name(node, file)
        for value in (node.args or [keyword.value for keyword in node.keywords if keyword.arg == "value"])[:1]
    ]
    values.sort(key=lambda value: (value.lineno, value.col_offset))
    return [list(_ingredients(value, tree, code_that_set, _DEPTH)) for value in values]


def _may_name(call: ast.Call, file: str) -> bool:
    names = [*call.args[1:2], *(keyword.value for keyword in call.keywords if keyword.arg == "filename")]
    return all(not isinstance(name, ast.Constant) or name.value == file for name in names)


def without_numbering(node: ast.expr) -> ast.expr:
    match node:
        case ast.Constant(value=str(text)):
            return ast.Constant(_NO_FINDING.sub(" ", text))
        case ast.Constant(value=int(number)) if 1900 <= number <= 2100:
            return ast.Constant(None)
    return node


def _listed(figures: list[str]) -> str:
    return ", ".join(figures[:8]) + (f" and {len(figures) - 8} more" if len(figures) > 8 else "")


def figures_of(calls: list[list[ast.expr]]) -> list[str]:
    found = [[figure for node in call for figure in figures_in(node)] for call in calls]
    # Of several calls, such as a `final(0)` for an empty table, one without literals may have run.
    return list(dict.fromkeys(figure for figures in found for figure in figures)) if all(found) else []


def _versions_taken(calls: list[list[ast.expr]]) -> Iterator[int | None]:
    """Yields the version that each `draft.get` takes, or None where it is not written out."""
    for node in (inner for call in calls for outer in call for inner in ast.walk(outer)):
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id="draft"), attr="get"), args=args):
                first = args[0] if args else None
                yield first.value if isinstance(first, ast.Constant) and type(first.value) is int else None


def figures_in(node: ast.expr) -> Iterator[str]:
    match node:
        case ast.Constant(value=bool()):
            pass
        case ast.Constant(value=int() | float() as number) if abs(number) != float("inf"):
            yield repr(number)
        case ast.Constant(value=str(text)):
            yield from FIGURE.findall(text)
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            yield repr(-number)


def _ingredients(
    node: ast.expr, tree: ast.Module, code_that_set: Callable[[str], str], depth: int
) -> Iterator[ast.expr]:
    """What is left of `node` once containers, conversions and variables are looked through."""
    parts: list[ast.expr] = []
    match node:
        case ast.BinOp(left=left, right=right) if not any(isinstance(n, ast.Name) for n in ast.walk(node)):
            parts = [left, right]
        case ast.JoinedStr(values=pieces):
            parts = [piece.value for piece in pieces if isinstance(piece, ast.FormattedValue)]
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items) | ast.Dict(values=items):
            parts = items
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name in _WRAPPERS:
            parts = node.args[:1] if isinstance(node.func, ast.Name) or name == "Decimal" else []
        case ast.Call(func=ast.Name(id=name)) if name == "dict" or name[0].isupper():
            parts = [*node.args, *(keyword.value for keyword in node.keywords)]
        case ast.Call(func=ast.Attribute(attr="DataFrame" | "Series" | "array" | "float64" | "int64")):
            parts = node.args[:1]
        case ast.Name(id=name) if depth:
            tree = tree if _writes(tree, name) else _parse(code_that_set(name))
            parts = _sole_value(tree, name, before=node)
    if not parts:
        yield node
    for part in parts:
        yield from _ingredients(part, tree, code_that_set, depth - isinstance(node, ast.Name))


def _sole_value(tree: ast.Module, name: str, before: ast.expr) -> list[ast.expr]:
    """What `name` was last set to outright, unless something else may have changed it since."""
    for statement in reversed(tree.body):
        if any(node is before for node in ast.walk(statement)):
            continue
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=target)], value=value)
                | ast.AnnAssign(target=ast.Name(id=target), value=ast.expr() as value)
            ) if target == name:
                return [value]
        if _writes(statement, name):
            break
    return []


def _writes(tree: ast.AST, name: str) -> bool:
    for node in ast.walk(tree):
        match node:
            case (
                ast.Name(id=target, ctx=ast.Store())
                | ast.Subscript(value=ast.Name(id=target), ctx=ast.Store())
                | ast.Attribute(value=ast.Name(id=target))
            ) if target == name:
                return True
    return False


def _parse(code: str) -> ast.Module:
    return tree_of(code) or ast.Module([], [])
