"""What a check found, as fields and in words."""

from __future__ import annotations

import functools
import inspect
import itertools
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, ParamSpec

from contextfields.notes import listed, quoted

P = ParamSpec("P")

Kind = Literal[
    "repeats", "twice", "keys", "null key", "nothing", "spelling", "lost", "order", "sorted", "skipped",
    "vacuous", "pairs", "split", "cut", "units", "no values", "other",
]  # fmt: skip
"""The family of a problem. Rules go by it to decide when a concern stops mattering, and journals store it."""

Column = Annotated[object, "The name of a column."]
Values = Annotated[Collection[object], "Values from the data."]

_MOST_EXAMPLES = 10


@dataclass(frozen=True)
class Finding:
    """A problem with some rows, as plain data. It is made by a function that has the decorator `finding`.

    Its columns and examples are only those that its words show, so it reveals no more than they do.
    """

    problem: str
    """The name of that function, such as `null_keys_left_out`."""
    kind: Kind
    words: str
    """The rest of a sentence that begins like "the merge in step 3". Data stands between « and »."""
    figures: Mapping[str, float] = field(default_factory=dict)
    columns: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    subject: str | None = ""
    """What the sentence names in place of the operation. None if `words` is the whole sentence."""

    def __str__(self) -> str:
        return self.words

    def plus(self, clause: Finding | None) -> Finding:
        """The same problem, with the words and the fields of a further clause."""
        return replace(self.with_fields_of(clause), words=self.words + clause.words) if clause else self

    def with_fields_of(self, other: Finding) -> Finding:
        return replace(
            self,
            figures={**other.figures, **self.figures},
            columns=tuple(dict.fromkeys((*self.columns, *other.columns))),
            examples=tuple(dict.fromkeys((*self.examples, *other.examples))),
        )


def finding(
    kind: Kind = "other", subject: str | None = ""
) -> Callable[[Callable[P, str]], Callable[P, Finding]]:
    """Turn a function that words a problem into one that returns a `Finding`.

    The annotations of its parameters say which field each argument goes to. An `int` or a `float` is a
    figure, a `Column` is a column, and `Values` are examples. A `Finding` is a clause, which brings its own
    fields. `subject` may name parameters in braces.
    """

    def decorate(word: Callable[P, str]) -> Callable[P, Finding]:
        signature = functools.cache(lambda: inspect.signature(word, eval_str=True))

        @functools.wraps(word)
        def find(*args: P.args, **kwargs: P.kwargs) -> Finding:
            given, words = signature().bind(*args, **kwargs).arguments, word(*args, **kwargs)
            figures, columns, shown = {}, [], []
            for name, value in given.items():
                annotation = signature().parameters[name].annotation
                if annotation in (int, float) and math.isfinite(value):
                    figures[name] = annotation(value)
                elif annotation is Column and f"`{value}`" in words:
                    columns.append(str(value))
                elif annotation is Values:
                    texts = map(quoted, itertools.islice(value, _MOST_EXAMPLES))
                    shown += [text[1:-1] for text in texts if text in words]
            fields = figures, tuple(dict.fromkeys(columns)), tuple(dict.fromkeys(shown))
            found = Finding(word.__name__, kind, words, *fields, subject and subject.format(**given))
            clauses = (value for value in given.values() if isinstance(value, Finding))
            return functools.reduce(Finding.with_fields_of, clauses, found)

        return find

    return decorate


def figure(number: float) -> str:
    return f"{number:,.2f}".removesuffix(".00")


def named(name: object, otherwise: str = "the values") -> str:
    """The name of a column or a table, between backticks."""
    return otherwise if name is None or name == "" else f"`{name}`"


def examples(values: Values, most: int = 3) -> str:
    """The first few distinct values, each between « and », and how many more there are."""
    found = list(dict.fromkeys(values))
    return listed([*map(quoted, found[:most]), *found[most:]], most)
