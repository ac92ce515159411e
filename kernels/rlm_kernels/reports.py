"""What a kernel says back. The host validates each report, since the kernel is untrusted."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from contextfields.provenance.citations import Citation, RowCitations


class _Report(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Changes(_Report):
    """How the variables differ from the last look at them."""

    bound: dict[str, str] = {}
    """New or changed variables, each with its shape. A module's shape is empty."""
    functions: tuple[str, ...] = ()
    """Those of `bound` that are plain functions."""
    deleted: tuple[str, ...] = ()
    unsaved: dict[str, str] = {}
    """Those of `bound` that no snapshot can hold, each with the reason."""


class Display(_Report):
    """A plot (`png`, in base64) or the first rows of a table (`rows`, under a row of headers)."""

    png: str | None = None
    rows: tuple[tuple[str, ...], ...] = ()
    total_rows: int = 0
    stand_in: str = "[plot]"
    """The line that a plot left in the step's output."""


class Finding(_Report):
    """A concern as fields. One from an earlier release has only its `digest`, and perhaps its `kind`."""

    kind: str = ""
    """The family of the problem, such as `repeats` or `null key`."""
    problem: str = ""
    """The problem itself, such as `sum_of_repeats`."""
    figures: dict[str, float] = {}
    columns: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    """The cell values that its sentence quotes."""
    digest: str
    """The same in every step that does the same work and meets the same concern."""


class RowOperation(_Report):
    """Something that a step did to rows. Cell values in its concern stand between « and »."""

    number: int = 0
    """Orders the operations of a session."""
    step: int
    operation: str
    rows_in: int = 0
    rows_out: int = 0
    concern: str | None = None
    kind: str = ""
    """Of the concern, such as `repeats` or `null key`."""
    finding: Finding | None = None
    checked: bool = True


class Share(_Report):
    fate: str
    rows: int | None = None
    amount: str | None = None


class Flow(_Report):
    """What became of a table's rows on their way into a value."""

    table: str
    column: str | None = None
    """Whose total is each share's `amount`."""
    shares: tuple[Share, ...]
    citations: tuple[Citation, ...] = ()
    """Where the rows that were used stand, for each file or sheet."""


class ValueReport(_Report):
    """How a value that was handed over came about."""

    to: Literal["final", "save", "check"]
    name: str = ""
    """The file, or the claim."""
    operations: tuple[RowOperation, ...] = ()
    flows: tuple[Flow, ...] = ()
    row_citations: dict[str, RowCitations] = {}
    """Where each row came from: of a table under "", and of those in a dict under their keys."""


class StepReport(_Report):
    status: Literal["ok", "error", "timeout", "stopped"]
    output: str = ""
    omitted: int = 0
    """Characters left out of the middle of `output`."""
    value: str | None = None
    """The last expression, as shown."""
    value_is_display: bool = False
    """It is made to be looked at, as a styled table is, and is no answer."""
    error: str | None = None
    error_type: str | None = None
    """The name of the exception's class."""
    cause: str = ""
    """The exception on one line, without the traceback and the hints that `error` has."""
    line: int | None = None
    """Where the step failed or was stopped."""
    statement_line: int | None = None
    """The same, but where that is in one of its functions, the line that had called it."""
    notes: tuple[str, ...] = ()
    changed_inputs: dict[str, str] = {}
    """The inputs that it changed, rebound or deleted, each with the one of `notes` that says so."""
    reads: tuple[str, ...] = ()
    """Variables that the code names, directly or through the functions that it calls."""
    changes: Changes = Changes()
    displays: tuple[Display, ...] = ()
    concerns: tuple[str, ...] = ()
    """What is already clearly amiss with the rows of the values that it made."""
    findings: tuple[Finding, ...] = ()
    """The fields of each of `concerns`."""
    accounts: tuple[ValueReport, ...] = ()
    needs_watching: bool = False
    """It used what the watcher knew, so running it again needs one too."""
    missing_internals: tuple[str, ...] = ()
    """The private parts of pandas that the watcher relies on, and that this kernel's lacks."""
    seconds: float = 0.0


class PersonReport(_Report):
    """A cell that came from a notebook or a console. Its output stays with that person."""

    id: str
    code: str
    reads: tuple[str, ...] = ()
    failed: bool = False
    unrepeatable: str = ""
    """Why running its code again would not do what it did."""
    changes: Changes = Changes()
    snapshot: str | None = None


class Restored(_Report):
    variables: dict[str, str]
    lost: dict[str, str] = {}
    """Variables that did not come back, each with the reason."""
    snapshot: str | None = None
    """The one that was loaded."""
    notes: tuple[str, ...] = ()
