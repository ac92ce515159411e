"""When old steps leave the prompt, and what takes their place."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from rlm.errors import InputError

Preset = Literal["full", "checkpointed", "adaptive", "lean"]

_PRESETS: dict[str, dict[str, float | None]] = {
    "full": {"budget_chars": None, "compact_at": 1.0, "keep_steps": 8},
    "checkpointed": {"budget_chars": 40_000, "compact_at": 1.0, "keep_steps": 3},
    "adaptive": {"budget_chars": 40_000, "compact_at": 0.6, "keep_steps": 2},
    "lean": {"budget_chars": 40_000, "compact_at": 0.35, "keep_steps": 1},
}

DEFAULT_OUTPUT_CHARS = 3000
_LARGE_WINDOW, _MOST_OUTPUT_CHARS = 32_000, 20_000


@dataclass(frozen=True)
class ContextPolicy:
    """When old steps leave the prompt: a preset, with any of its figures replaced.

    The kernel keeps every variable whatever the policy.

    Attributes:
        preset: `full` compacts only at the model's window; `checkpointed`, `adaptive` and `lean` ever sooner.
        budget_chars: No prompt is longer. The model's window bounds it too.
        compact_at: Compact when steps fill this share of the room that the task and the inputs leave.
        keep_steps: At most this many recent steps stay word for word through a compaction.
        output_chars: How much of one step's output the model sees, head and tail together. By default 3,000,
            or more where the model's window is large.
        checkpoint: True: `sub_model` writes it. False: the runtime does, at no cost. Or a function from the
            last checkpoint and the folded steps to the new one, all as text.
        show_plots: Send a step's plots to a model that takes images.
    """

    preset: Preset = "checkpointed"
    _: KW_ONLY
    budget_chars: int | None = None
    compact_at: float | None = None
    keep_steps: int | None = None
    output_chars: int | None = None
    checkpoint: bool | Callable[[str, str], str] = True
    show_plots: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.preset, str) or self.preset not in _PRESETS:
            raise InputError(
                f"context_policy must be {', '.join(_PRESETS)} or a ContextPolicy, not {self.preset!r}."
            )
        for name, default in _PRESETS[self.preset].items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, default)
        for name, least in (("budget_chars", 1), ("keep_steps", 1), ("output_chars", 200)):
            value = getattr(self, name)
            if value is not None and (type(value) is not int or value < least):
                raise InputError(
                    f"ContextPolicy({name}=) must be a whole number from {least}, not {value!r}."
                )
        if not isinstance(self.compact_at, int | float) or not 0 < self.compact_at <= 1:
            raise InputError(
                f"ContextPolicy(compact_at=) must be above 0 and at most 1, not {self.compact_at!r}."
            )
        if not isinstance(self.checkpoint, bool) and not callable(self.checkpoint):
            raise InputError("ContextPolicy(checkpoint=) must be True, False or a function.")


def output_chars(policy: ContextPolicy, window: int | None, prompt_chars: int) -> int:
    """What a step's output may take, in a prompt of at most `prompt_chars`."""
    if policy.output_chars is not None or (window or 0) < _LARGE_WINDOW:
        return policy.output_chars or DEFAULT_OUTPUT_CHARS
    assert policy.compact_at
    return max(DEFAULT_OUTPUT_CHARS, min(int(prompt_chars * policy.compact_at * 0.3), _MOST_OUTPUT_CHARS))
