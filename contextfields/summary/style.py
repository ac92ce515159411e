"""How much a summary shows."""

from dataclasses import dataclass

PREVIEW_CHARS = 1200


@dataclass(frozen=True)
class Style:
    """What a summary may show.

    `samples` allows cell values. `preview` is how much of a text to show. `full` is for `describe`.
    """

    samples: bool = True
    preview: int = PREVIEW_CHARS
    full: bool = False
    most_columns: int = 400
    rows: bool = False
    """Show a few whole rows of each table."""
