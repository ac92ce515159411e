"""Keeps figures apart that a page sets apart by position or style alone."""

from collections.abc import Iterable


def one_cell(lines: Iterable[str]) -> str:
    """A cell's lines as one text. Figures are parted by a slash, or 200 above 150.00 would be one number."""
    from contextfields.inference.cells import look_of

    parts = [text for line in lines if (text := " ".join(line.split()))]
    are_figures = len(parts) > 1 and all(look_of(part) == "number" for part in parts)
    return (" / " if are_figures else " ").join(parts)


def marked(text: str, *, raised: bool, struck: bool) -> str:
    """Text with a mark if it is raised or struck out, so that it does not run into the figure beside it."""
    if struck and text.strip():
        return f"[struck out: {text}] "
    return f"^{text}" if raised and text[:1].isdigit() else text
