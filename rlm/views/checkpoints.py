"""A checkpoint, which stands for old steps in the prompt, as text."""

from rlm.events import Checkpoint

LISTS = ("constraints", "progress", "decisions", "facts", "failed", "artifacts")


def as_text(checkpoint: Checkpoint) -> str:
    lines = [f"goal: {checkpoint.goal}"] if checkpoint.goal else []
    for name in LISTS:
        if items := getattr(checkpoint, name):
            lines += [f"{name}:", *(f"- {item}" for item in items)]
    return "\n".join(lines)
