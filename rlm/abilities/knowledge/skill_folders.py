"""Reads folders in the Agent Skills format."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from rlm.errors import InputError
from rlm.options.converters import BUILTIN
from rlm.support.text_files import parse_yaml, read_text, split_front_matter

_SHIPPED = Path(__file__).parents[2] / "skills"
_MAIN = ("SKILL.md", "skill.md")
_NAME = re.compile(r"\w[\w .-]{0,63}")
_FILE_BYTES = 20_000_000


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    folder: Path
    imports: tuple[str, ...] = ()
    """Its Python files that the kernel imports when the skill is loaded."""

    def files(self) -> list[str]:
        paths = (path.relative_to(self.folder) for path in self.folder.rglob("*") if path.is_file())
        visible = (path for path in paths if not any(map(_is_hidden, path.parts)))
        return sorted(path.as_posix() for path in visible if str(path) not in _MAIN)

    def read(self, name: str) -> str | bytes:
        """Reads one of the skill's `files`.

        The name comes from a model, so no other file may be reached through it.
        """
        path = (self.folder / name).resolve() if name in self.files() else None
        if path is None or not path.is_relative_to(self.folder.resolve()):
            raise InputError(f"The skill {self.name} has no file {name!r}. It has: {self.files()[:30]}")
        if path.stat().st_size > _FILE_BYTES:
            raise InputError(
                f"{self.name}/{name} is over {_FILE_BYTES:,} bytes. Pass it as an input instead."
            )
        try:
            return read_text(path)
        except ValueError:
            return path.read_bytes()


@dataclass(frozen=True)
class Library:
    skills: dict[str, Skill]
    problems: list[str]
    """One for each skill that was left out."""


def read_library(folders: Iterable[str]) -> Library:
    """Reads the skills in these folders.

    One bad skill does not hold up the others, but a folder with no good one is refused.
    """
    library = Library({}, [])
    for folder in folders:
        root = _SHIPPED if folder == BUILTIN else Path(folder)
        root = root.parent if root.name in _MAIN and root.is_file() else root
        if not root.is_dir():
            raise InputError(f"There is no skills folder {root}.")
        skills, problems = _read_folder(root)
        if not skills:
            raise InputError(" ".join(problems[:5]) or f"There is no SKILL.md in {root} or below it.")
        library.problems.extend(problems)
        for skill in skills:
            first = library.skills.setdefault(skill.name, skill)
            if first.folder != skill.folder:
                library.problems.append(
                    f"The skill {skill.folder} is left out: {first.folder} also has the name {skill.name!r}."
                )
    return library


def _read_folder(root: Path) -> tuple[list[Skill], list[str]]:
    skills, problems = [], []
    for path in _main_files(root):
        try:
            skills.append(_read_skill(path))
        except (ValueError, OSError) as error:
            problems.append(f"The skill {path} is left out: {error}.")
    return skills, problems


def _main_files(root: Path) -> Iterator[Path]:
    seen = set()
    for folder, below, names in os.walk(root, followlinks=True):
        real, main = os.path.realpath(folder), next((name for name in _MAIN if name in names), None)
        below[:] = [] if main or real in seen else sorted(name for name in below if not _is_hidden(name))
        if main and real not in seen:
            yield Path(folder, main)
        seen.add(real)


def _read_skill(path: Path) -> Skill:
    front, body = split_front_matter(read_text(path))
    fields = parse_yaml(front or "", first_line=2)
    if not isinstance(fields, dict):
        raise ValueError("it must begin with `name` and `description` between two `---` lines")
    for key in ("name", "description"):
        if not isinstance(fields.get(key), str) or not fields[key].strip():
            raise ValueError(f"it has no `{key}` as text")
    if not _NAME.fullmatch(name := fields["name"].strip()):
        raise ValueError("its name must be at most 64 letters, digits and hyphens")
    metadata = fields.get("metadata")
    imports = tuple(str(metadata.get("rlm-import", "")).split()) if isinstance(metadata, dict) else ()
    if missing := [file for file in imports if not (file.endswith(".py") and (path.parent / file).is_file())]:
        raise ValueError(f"its rlm-import names {missing[0]}, which is not a Python file in its folder")
    return Skill(name, " ".join(fields["description"].split()), body.strip(), path.parent, imports)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__pycache__", "node_modules")
