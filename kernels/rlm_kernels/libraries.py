"""Where this Python's installed packages are, including those on `PYTHONPATH` or in a `.pth` file."""

import functools
import importlib.metadata
import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path


def installed() -> tuple[Path, ...]:
    """The folders and files of installed packages.

    The user's own code is in none of them, even if it lies beside them.
    """
    return _installed(tuple(entry for entry in sys.path if isinstance(entry, str)))


@functools.cache
def _installed(search_path: tuple[str, ...]) -> tuple[Path, ...]:
    usual = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    others = [normal(entry) for entry in search_path if entry not in usual]
    return (*map(normal, usual), *(path for folder in others for path in _packages_in(folder)))


def _packages_in(folder: Path) -> Iterator[Path]:
    if folder.name in ("site-packages", "dist-packages") or folder.is_file():  # A zip, a wheel or an egg.
        yield folder
    elif any(folder.glob("*.dist-info")):
        records = (
            package.read_text("RECORD") or ""
            for package in importlib.metadata.distributions(path=[str(folder)])
        )
        names = {
            line.partition(",")[0].partition("/")[0] for record in records for line in record.splitlines()
        }
        yield from (folder / name for name in sorted(names - {"", "..", "bin", "__pycache__"}))


def normal(path: str | os.PathLike[str]) -> Path:
    """The path made absolute and without `..`. No link is followed, since a venv's Python is one."""
    return Path(os.path.abspath(path))  # noqa: PTH100
