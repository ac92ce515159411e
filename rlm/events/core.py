"""Events of the loop, the kernel and the models. Fields typed `Any` hold the kernel codec's JSON."""

from typing import Any, Literal

from rlm.events.base import Event, Record
from rlm_kernels.pickles import Parcel
from rlm_kernels.reports import Changes, PersonReport, StepReport

Status = Literal["completed", "uncertain", "waiting", "halted", "failed"]


class SessionStarted(Event):
    settings: dict[str, Any]
    """The options that are plain data, without any secret."""
    sandbox: dict[str, Any] | None = None
    """How its kernels are contained, for life. None if they are not."""
    parent: str | None = None


class InputFile(Record):
    path: str
    size: int
    mtime_ns: int
    sha256: str | None = None


class StoredInput(Record):
    name: str
    parcel: Parcel
    shape: str = ""
    tabular: bool = False
    """Whether it has columns or a dtype, so that its schema says what its values mean."""
    length: int | None = None
    """Its rows, items or characters, where they are known without a scan."""
    path: str | None = None
    """Its file or folder, or None for a value that was passed in memory."""
    table: dict[str, Any] | None = None
    """The options of its `Table`, if it was given as one."""
    files: tuple[InputFile, ...] = ()
    others: tuple[InputFile, ...] = ()
    """A folder's files that are not in the value."""
    reads: tuple[str, ...] = ()
    """What a lazy value reads at query time."""
    reading: int = 1
    """The version of the loader's rules."""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    schema_hash: str = ""
    content_hash: str = ""
    by_kernel: bool = False
    """Whether a remote kernel loaded it and wrote its parcel, which the host must therefore never open."""
    database: dict[str, Any] | None = None
    """A live database's `dialect` and `catalogue`, without its address."""
    profile: dict[str, dict[str, Any]] | None = None
    """Its columns, categories and date ranges, for a rerun to compare with. None for a large one."""
    scales: tuple[tuple[int, int, float], ...] = ()
    """The decimal places, rows and magnitude of its amounts."""


class InputsAdded(Event):
    inputs: tuple[StoredInput, ...]
    summary: str
    """All that the model is shown of them."""


class FilesLoaded(Event):
    """The kernel read files: by `load`, or as a folder's table or a document's on first use."""

    step: int | None
    name: str
    files: tuple[InputFile, ...] = ()
    """The files as the kernel reports them. The host never opens these paths."""
    queried: tuple[str, ...] = ()
    """The paths among them that the value reads again at each query."""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class RunStarted(Event):
    task: str
    settings: dict[str, Any]
    output: str = ""
    """The type of the answer, as the model is told it."""
    output_schema: dict[str, Any] | None = None


class RunResumed(Event):
    settings: dict[str, Any]
    elapsed: float = 0.0


class Spending(Event):
    """Tokens and dollars that count against a run."""

    role: str
    """`actor`, `sub`, `summary`, `child` or `reviewer`, among others."""
    model: str
    input_tokens: int
    output_tokens: int
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    """Input tokens that the provider wrote to its cache."""
    dollars: float | None = None
    estimated: bool = False
    outcome: Literal["answered", "retried", "failed"] = "answered"

    @property
    def is_sub_call(self) -> bool:
        """Whether it used up one of `Limits.sub_calls`, which a call does once however often it is tried."""
        return self.role == "sub" and self.outcome != "retried"


class ModelCalled(Spending):
    step: int | None = None
    text: str = ""
    cut: bool = False
    prompt_cut: bool = False
    """Whether the server read far fewer tokens than it was sent, and so has probably cut the prompt."""
    prompt_chars: int = 0
    seconds: float = 0.0
    key: str = ""
    """The hash of a sub-call's prompt, so that a step lost in a crash does not pay for it twice."""


class ModelFailed(Spending):
    """An attempt gave no reply. Its tokens are those that the provider may bill, and 0 if it refused."""

    step: int | None = None
    error: str = ""
    error_type: str = ""
    """The HTTP status, or a word such as `timeout`."""
    seconds: float = 0.0


class ModelActive(Event):
    """The reply to the request for a step has begun to arrive, or has passed from thinking to writing."""

    activity: Literal["thinking", "writing"]


class ChildSpent(Spending):
    """A model call in a child's session, where it is a `ModelCalled` or a `ModelFailed`."""

    child: str


class StepSupplied(Event):
    """A step that no model wrote. It stands where a model's reply would, with its code in a fence."""

    step: int
    text: str


class ReplyRefused(Event):
    """The reply ran nothing."""

    step: int
    reason: str


class StepStarted(Event):
    step: int
    code: str
    more_blocks: int = 0
    """Further code blocks in the reply, which did not run."""
    functions: dict[str, dict[str, str]] | None = None
    """The kernel functions and their guest code, where they may differ from the last step's."""


class StepFinished(Event):
    step: int
    code: str
    report: StepReport


class Committed(Event):
    """A snapshot is durable: the one after `step`, or after the host bound variables itself."""

    snapshot: str
    step: int | None = None
    changes: Changes = Changes()
    inputs: int | None = None
    """The `seq` of the `InputsAdded` that was bound."""
    values: dict[str, Any] = {}
    """Plain variables that were bound."""


class PersonRan(Event):
    """A cell from a notebook, a console or `Session.execute`."""

    cell: PersonReport
    helper: bool = False
    """Whether the runtime ran it, to define a helper from a context map.

    It is replayed as a person's cell is.
    """


class KernelRestored(Event):
    cause: str
    variables: dict[str, str]
    lost: dict[str, str] = {}
    undone: tuple[int, ...] = ()
    """Steps whose effects on the variables were rolled back."""
    dropped_reply: int | None = None
    """A reply that was written after seeing one of the undone steps."""
    output: str = ""
    """What the step in flight had printed."""
    actions: tuple[str, ...] = ()
    """External actions of the undone steps, which no rollback can undo."""
    notes: tuple[str, ...] = ()
    snapshot: str | None = None


class HostCalled(Event):
    """A kernel function ran on the host. `verify` serves the result again by `name` and `key`."""

    step: int | None
    """The step that made the call, or None for a person's call."""
    name: str
    key: str
    result: Any = None
    error: str | None = None
    seconds: float = 0.0


class ToolCalled(HostCalled):
    arguments: Any = None
    effect: bool = False
    error_type: str = ""
    """The class of the exception that it raised."""


class Told(Event):
    """Text for the model's next prompt."""

    text: str
    by_user: bool = False
    """Whether it is a user's instruction, which is never cut and stays in the prompt for the rest of the run.
    """


class Doubt(Record):
    """Says which answers a warning makes `uncertain`: by default, any of its run."""

    step: int | None = None
    function: str = ""
    """Together with `step`, limits the doubt to answers that build on that step's calls to this kernel
    function.
    """
    prompts: tuple[str, ...] = ()
    """The keys of sub-calls that failed. The doubt lapses once each has been answered."""


class Warned(Event):
    text: str
    lasting: bool = False
    """Whether it holds for the session's later runs too."""
    doubt: Doubt | None = None


class Answered(Event):
    """`final` was called with a value of the right type."""

    step: int
    value: Any
    uncertain: str | None = None
    warnings: tuple[str, ...] = ()
    intended: str | None = None
    """The model's reason for standing by a concern about rows."""


class AnswerRefused(Event):
    step: int
    reason: str
    cause: str = ""
    """`checks` for failed or stale checks, `rows` for a concern, `doubts`, or `second opinion`."""
    gap: str | None = None
    """If set, the answer stands unless another follows: `uncertain` for this reason, or else `completed`."""


class OpinionGiven(Event):
    """A second solver's answer, as compared with the one given in `step`."""

    step: int
    solver: str | None = None
    """The id of the second solver's session."""
    value: Any = None
    method: str = ""
    """The second solver's code."""
    difference: str = ""
    failure: str = ""
    """Why there is no answer."""


class ChildStarted(Event):
    child: str
    task: str
    role: str = "child"
    step: int | None = None


class ChildFinished(Event):
    child: str
    status: Status
    reason: str = ""


class Progress(Event):
    """How far a long map has come."""

    label: str
    done: int
    total: int
    failed: int = 0


class RunFinished(Event):
    status: Status
    reason: str = ""
    answer: int | None = None
    """The `seq` of the `Answered` that stands."""
    seconds: float = 0.0
    """Time on the run's clock, over all its resumptions."""
    has_advice: bool = False
    """Whether the reason names a command that serves better than `rlm resume`."""
