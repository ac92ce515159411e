"""What one run may spend."""

from dataclasses import dataclass, fields

from rlm.errors import InputError

_WHOLE = ("steps", "tokens", "sub_calls", "concurrency", "depth")
_MAY_BE_ZERO = ("sub_calls", "depth")
_REQUIRED = ("concurrency", "depth")


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What one run may spend. None is no limit, and a run that reaches one is `halted`.

    Child agents share the tokens, dollars, time and sub-calls, and count their own steps.

    Attributes:
        step_seconds: For one step, which is then interrupted and keeps its variables. Tool calls and sub-
            calls do not count.
        seconds: For the whole run, less any wait for a person.
        dollars: It cannot apply to a model whose price is unknown, and the result then warns.
        sub_calls: 0 switches `llm_query` and `llm_map` off.
        memory_mb: Private memory of the kernel and its child processes.
        concurrency: Sub-calls in flight.
        depth: Levels of child agents. 0 switches `rlm_query` off.
    """

    steps: int | None = 30
    step_seconds: float | None = 300
    seconds: float | None = None
    tokens: int | None = None
    dollars: float | None = None
    sub_calls: int | None = 10_000
    memory_mb: float | None = None
    concurrency: int = 32
    depth: int = 2

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            value = getattr(self, name)
            if value is None and name not in _REQUIRED:
                continue
            is_number = isinstance(value, int if name in _WHOLE else int | float) and not isinstance(
                value, bool
            )
            if not is_number or not (value > 0 or (value == 0 and name in _MAY_BE_ZERO)):
                kind = "whole number" if name in _WHOLE else "number"
                raise InputError(f"Limits({name}=) must be a positive {kind}, not {value!r}.")
