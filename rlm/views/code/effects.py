"""What a statement may read and change, judged from its code alone, whatever data it meets."""

import ast
import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

FILES, SETTINGS = "<files>", "<settings>"
"""Stand-in variables for the workspace, and for modules' state such as a seed or a rounding mode."""

_WORD = re.compile(r"[^\W\d]\w*")
_RUNS_TEXT = {"sql", "query", "eval", "exec", "run_line_magic", "run_cell_magic"}
_CHANGES_RECEIVER = {
    *("append", "extend", "insert", "pop", "popitem", "popleft", "remove", "discard", "clear", "sort"),
    *("update", "setdefault", "reverse", "fit", "write", "execute"),
}
_CHANGES_ARGUMENT = {"next", "shuffle", "heappush", "heappop", "setattr", "dump"}
_CHANGES_NOTHING = {"info", "head", "tail", "describe", "show", "apply", "map", "pipe", "agg", "transform"}
_DRAWS = {"plot", "hist", "boxplot"}
_GIVES_A_PART = re.compile(r"get\w*|items|values|setdefault|zip|enumerate|list|sorted|reversed")
_SETS_A_MODULE = re.compile(r"seed|(re)?set\w*|chdir")
_WRITES_FILES = re.compile(
    r"write\w*|dump|save\w+|to_(csv|parquet|json|pickle|excel|feather|sql)|unlink|mkdir|copyfile|rmtree|system"
)
_READS_FILES = re.compile(r"open|read\w*|load\w*|r?glob|listdir|iterdir|exists|connect")


@dataclass
class Effects:
    reads: set[str] = field(default_factory=set)
    """Names whose earlier value may matter."""
    sets: set[str] = field(default_factory=set)
    """Names that it is sure to bind, so that their earlier value is gone."""
    binds: set[str] = field(default_factory=set)
    """Names that it may bind or delete."""
    changes: set[str] = field(default_factory=set)
    """Names whose value it may change in place."""
    configures: set[str] = field(default_factory=set)
    """Names through which it changes a module's state, if they lead to a module."""
    shares: dict[str, set[str]] = field(default_factory=dict)
    """For a name that it binds, the names that may hold the same object."""
    passes: set[str] = field(default_factory=set)
    """Names whose value it gives to a function."""
    imports: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)
    """The words in its strings, where a later query may find a table's name."""
    runs_built_text: bool = False
    reads_anything: bool = False
    functions: "dict[str, Effects]" = field(default_factory=dict)
    """What a call does, for each function or class that it defines."""
    changes_arguments: bool = False
    """Whether it is a function that changes what it is given."""


def effects_of(statements: Iterable[ast.stmt], *, shown: ast.stmt | None = None) -> Effects:
    """What some statements may read and change.

    `shown` is the cell's last statement. A call there is often made for its value, and not its effect.
    """
    reader = _Reader(shown)
    try:
        reader.visit_all(statements)
    except RecursionError:  # A sum of thousands of terms.
        reader.effects.reads_anything = True
    return reader.effects


class _Reader(ast.NodeVisitor):
    """Visits code in the order in which it runs."""

    def __init__(self, shown: ast.stmt | None = None) -> None:
        self.effects, self._shown = Effects(), shown

    def visit_all(self, nodes: Iterable[ast.AST | None]) -> None:
        for node in filter(None, nodes):
            self.visit(node)

    @contextlib.contextmanager
    def _branch(self) -> Iterator[None]:
        """Visit code that may not run, so that what it binds is not sure to be bound after it."""
        before = set(self.effects.sets)
        yield
        self.effects.sets = before

    def _bind(self, name: str) -> None:
        self.effects.sets.add(name)
        self.effects.binds.add(name)

    def _read(self, names: Iterable[str]) -> None:
        self.effects.reads |= set(names) - self.effects.sets

    def _assign(self, targets: Iterable[ast.expr], value: ast.expr) -> None:
        for target in targets:
            self.visit(target)
            for part in target.elts if isinstance(target, ast.Tuple | ast.List) else [target]:
                self.effects.shares.setdefault(_root(part), set()).update(_held_in(value))

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Load):
            self._read([node.id])
            self.effects.reads_anything |= node.id in ("globals", "locals")
        else:
            self._bind(node.id)

    def visit_Constant(self, node: ast.Constant) -> None:
        if isinstance(node.value, str):
            self.effects.words.update(_WORD.findall(node.value))

    def visit_Attribute(self, node: ast.Attribute | ast.Subscript) -> None:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load) and not _is_about_display(node):
            self.effects.changes.add(_root(node))
            self.effects.configures.add(_root(node))

    visit_Subscript = visit_Attribute

    def visit_Assign(self, node: ast.Assign) -> None:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Lambda() as function):
                self._define(name, function.args, [function.body])
            case _:
                self.visit(node.value)
                self._assign(node.targets, node.value)

    def visit_AnnAssign(self, node: ast.AnnAssign | ast.NamedExpr) -> None:
        if node.value:
            self.visit(node.value)
            self._assign([node.target], node.value)

    visit_NamedExpr = visit_AnnAssign

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self._read([_root(node.target)])
        self.effects.changes.add(_root(node.target))
        with self._branch():
            self.visit_all([node.value, node.target])

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> None:
        for name in (alias.asname or alias.name.partition(".")[0] for alias in node.names):
            self._bind(name)
            self.effects.imports.add(name)

    visit_ImportFrom = visit_Import

    def visit_For(self, node: ast.For | ast.AsyncFor) -> None:
        self.visit(node.iter)
        with self._branch():
            self._assign([node.target], node.iter)
            self.visit_all([*node.body, *node.orelse])

    visit_AsyncFor = visit_For

    def visit_If(self, node: ast.If | ast.While) -> None:
        self.visit(node.test)
        self._visit_branches([node.body, node.orelse])

    visit_While = visit_If

    def visit_Try(self, node: ast.Try | ast.TryStar) -> None:
        self._visit_branches([[*node.body, *node.orelse], *([handler] for handler in node.handlers)])
        self.visit_all(node.finalbody)

    visit_TryStar = visit_Try

    def visit_Match(self, node: ast.Match) -> None:
        self.visit(node.subject)
        self._visit_branches([case] for case in node.cases)

    def _visit_branches(self, branches: Iterable[Iterable[ast.AST]]) -> None:
        for branch in branches:
            with self._branch():
                self.visit_all(branch)

    def visit_ListComp(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> None:
        bound = set(self.effects.binds)
        with self._branch():
            for loop in node.generators:
                self.visit(loop.iter)
                self._assign([loop.target], loop.iter)
                self.visit_all(loop.ifs)
            own = self.effects.binds - bound
            self.visit_all([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])
        self.effects.binds -= own

    visit_SetComp = visit_GeneratorExp = visit_DictComp = visit_ListComp

    def visit_Lambda(self, node: ast.Lambda) -> None:
        """Visit a lambda as if it were called where it stands, as in `apply`."""
        called = _of_function(node.args, [node.body])
        self._read(called.reads)
        self.effects.changes |= called.changes

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self.visit_all([*node.decorator_list, *node.args.defaults, *node.args.kw_defaults])
        self._define(node.name, node.args, node.body)

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self.visit_all([*node.decorator_list, *node.bases])
        self._define(node.name, None, node.body)
        self._read(self.effects.functions[node.name].reads)

    def _define(self, name: str, parameters: ast.arguments | None, body: Iterable[ast.AST]) -> None:
        self.effects.functions[name] = _of_function(parameters, body)
        self._bind(name)

    def visit_Expr(self, node: ast.Expr) -> None:
        """Visit a bare expression. A method whose result is thrown away is called for what it changes."""
        self.visit(node.value)
        match node.value:
            case ast.Call(func=ast.Attribute(attr=method)) if node is not self._shown:
                if method not in _CHANGES_NOTHING and not _draws(node.value):
                    self.effects.changes.add(_root(node.value))

    def visit_Call(self, node: ast.Call) -> None:
        self.generic_visit(node)
        effects, name, receiver = self.effects, _called(node), _root(node)
        arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
        given = {held for argument in arguments for held in _held_in(argument)}
        effects.passes |= given
        is_in_place = any(keyword.arg == "inplace" for keyword in node.keywords)
        if isinstance(node.func, ast.Attribute) and (name in _CHANGES_RECEIVER or is_in_place):
            effects.changes.add(receiver)
        if name in _CHANGES_ARGUMENT:
            effects.changes |= given
        if _draws(node):
            effects.changes.add("plt")
        if _SETS_A_MODULE.fullmatch(name) and not _is_about_display(node):
            effects.configures.add(receiver)
        if _READS_FILES.fullmatch(name):
            effects.reads.add(FILES)
        if (_WRITES_FILES.fullmatch(name) and arguments) or (name == "open" and _opens_to_write(arguments)):
            effects.changes.add(FILES)
        if name in _RUNS_TEXT and arguments:
            self._read(word for text in _texts(node) for word in _WORD.findall(text))
            effects.runs_built_text |= not isinstance(arguments[0], ast.Constant)


def _of_function(parameters: ast.arguments | None, body: Iterable[ast.AST]) -> Effects:
    """What a call does to names outside the function."""
    body, reader = list(body), _Reader()
    reader.visit_all(body)
    inside = reader.effects
    for nested in inside.functions.values():
        inside.reads |= nested.reads
        inside.changes |= nested.changes
    nodes = [node for statement in body for node in ast.walk(statement)]
    given = {node.arg for node in ast.walk(parameters) if isinstance(node, ast.arg)} if parameters else set()
    outer = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    local = (given | inside.binds) - outer
    return Effects(
        reads=inside.reads - local,
        binds=inside.binds & outer,
        changes=inside.changes - local,
        configures=inside.configures - (local - inside.imports),
        imports=inside.imports,
        runs_built_text=inside.runs_built_text,
        reads_anything=inside.reads_anything,
        changes_arguments=bool(inside.changes & given - inside.sets),
    )


def _root(node: ast.expr) -> str:
    """The name at the start of `a.b[c].d()`, or nothing."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call | ast.Starred):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def _called(call: ast.Call) -> str:
    return call.func.attr if isinstance(call.func, ast.Attribute) else _root(call)


def _held_in(node: ast.expr) -> Iterator[str]:
    """The names whose objects, or parts of them, this expression may give without a copy."""
    parts: list[ast.expr] = []
    match node:
        case ast.Name(id=name):
            yield name
        case ast.Attribute(value=whole) | ast.Subscript(value=whole, slice=ast.Constant()):
            parts = [whole]
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Dict(values=items):
            parts = items
        case ast.Call() if _GIVES_A_PART.fullmatch(_called(node)):
            parts = [node.func, *node.args]
    for part in parts:
        yield from _held_in(part)


def _texts(node: ast.AST) -> Iterator[str]:
    return (
        part.value for part in ast.walk(node) if isinstance(part, ast.Constant) and type(part.value) is str
    )


def _attributes(node: ast.AST) -> set[str]:
    return {part.attr for part in ast.walk(node) if isinstance(part, ast.Attribute)}


def _draws(call: ast.Call) -> bool:
    """Whether a call draws a plot.

    pandas draws on pyplot's current figure. `ax.plot` draws on `ax`, which has that figure too.
    """
    return bool(_DRAWS & _attributes(call.func))


def _is_about_display(node: ast.AST) -> bool:
    is_option = {"options", "display"} <= _attributes(node)
    return is_option or any(text.startswith("display.") for text in _texts(node))


def _opens_to_write(arguments: list[ast.expr]) -> bool:
    return any(re.fullmatch(r"[wax][bt+]*|r\+b?", text) for given in arguments for text in _texts(given))
