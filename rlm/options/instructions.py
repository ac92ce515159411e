"""Instructions in a file: any text, or Markdown with the figures of the search that found it."""

import os
from collections.abc import Mapping
from pathlib import Path

from rlm.errors import InputError
from rlm.support import files, text_files

FORMAT = 1
_NAME = "rlm-instructions"


def read_instructions(path: os.PathLike[str]) -> str:
    try:
        text = text_files.read_text(Path(path).expanduser())
        front, body = text_files.split_front_matter(text)
        if front is None or _NAME not in front:
            return text.strip()
        fields = text_files.parse_yaml(front, first_line=2)
        files.require_format(fields.get("format") if isinstance(fields, dict) else None, FORMAT, _NAME)
        return body.strip()
    except (ValueError, OSError) as error:
        raise InputError(f"The instructions in {path} cannot be read: {error}.") from None


def write_instructions(path: Path, instructions: str, figures: Mapping[str, object]) -> None:
    front = text_files.as_yaml({"format": f"{_NAME}/{FORMAT}", **figures})
    path.parent.mkdir(parents=True, exist_ok=True)
    files.replace_text(path, f"---\n{front}---\n{instructions}\n")
