"""Which names an artifact may have. The host and the kernel both check."""

import re

from contextfields.errors import InputError

FORMATS = ("csv", "xlsx", "parquet", "json", "md", "html", "docx", "png")
RENDERING = 3
"""The version of the rules by which `save` lays a file out, which the host gives as its receipt.

When you raise it, note the formats that changed in `rlm/migrations/saved_files.py`.
"""

_PLAIN = re.compile(r'[^/\\:*?"<>|.\s-][^/\\:*?"<>|]*')
_LONGEST_BYTES = 200


def format_of(name: object) -> str:
    """The format that a file name asks for.

    Raises `InputError` unless `name` is a bare file name in a known format.
    """
    if not (isinstance(name, str) and name.isprintable() and _PLAIN.fullmatch(name)):
        raise InputError(
            f"{name!r:.100} is not a plain file name. Use one without folders, as in findings.csv."
        )
    if len(name.encode()) > _LONGEST_BYTES:
        raise InputError(f"The file name {name[:40]}… is longer than {_LONGEST_BYTES} bytes.")
    stem, _, suffix = name.rpartition(".")
    if not stem or suffix.lower() not in FORMATS:
        raise InputError(f"The file name {name!r} must end in one of .{', .'.join(FORMATS)}.")
    return suffix.lower()
