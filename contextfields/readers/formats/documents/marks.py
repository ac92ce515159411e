"""Keeps figures apart that a page sets apart by position or style alone."""

from collections.abc import Iterable


def one_cell(lines: Iterable[str]) -> str:
    """A space would make one number of 200 above 150.00."""
    from contextfields.inference.cells import look_of

    parts = [text for line in lines if (text := " ".join(line.split()))]
    are_figures = len(parts) > 1 and all(look_of(part) == "number" for part in parts)
    return (" / " if are_figures else " ").join(parts)


def marked(text: str, *, raised: bool, struck: bool) -> str:
    """Plain text would glue a footnote's number, or a figure that was struck out, to the one beside it."""
    if struck and text.strip():
        return f"[struck out: {text}] "
    return f"^{text}" if raised and text[:1].isdigit() else text
