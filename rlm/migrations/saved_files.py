"""Tells which saved files an earlier release laid out by other rules, so that no bytes are compared."""

_LAST_CHANGED_IN = {"md": 2, "html": 2, "csv": 3, "json": 3, "xlsx": 3}
"""For each format, the value of `filenames.RENDERING` at which its layout last changed."""


def has_older_layout(name: str, receipt: object) -> bool:
    """Whether the release that answered `save` with this receipt may have written other bytes."""
    rendering = receipt if isinstance(receipt, int) else 1  # The first release gave no receipt.
    return rendering < _LAST_CHANGED_IN.get(name.rpartition(".")[2].lower(), 1)
