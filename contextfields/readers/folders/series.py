"""Which files form a series: those whose names differ only by a date, a number or a partition folder."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, count
from pathlib import Path

from contextfields.notes import Notes, listed
from contextfields.readers.content import without_suffixes
from contextfields.readers.folders.listing import Folder
from contextfields.support.months import MONTHS
from contextfields.support.shape import counted

_PARTITION = re.compile(r"=[^/]*(?=/)")
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")
_HASH = re.compile(r"(?<![a-z\d])(?=[a-f]*\d)(?=\d*[a-f])[a-f\d]{8,}(?![a-z\d])")
_PART = re.compile(r"(?<![^/])(part-(?:[mr]-)?\d{5})[-.][^/]*$")
"""The way that Spark and Hadoop name the files of one table. What follows the number is the job's own."""
_VERSION = re.compile(r"(?<![^\W\d_])(?:v|ver|version|rev|revision)[-_ .]?\d{1,3}(?:[._]\d)*(?!\d)")
"""A version's number. It is no place in a series, since two versions of a file hold the same rows."""
_WORD = re.compile(rf"{_VERSION.pattern}|\d+(?:st|nd|rd|th)?|[^\W\d_]+|/")
_MONTH = re.compile(r"(?<!\d)(20\d\d)[-_ .]?(0[1-9]|1[0-2])(?![-_ .]?\d)")
_ALSO_WORDS = ("out", "set", "gen")


def pattern_of(name: str) -> str:
    """The words of a name, with one mark for each stretch that varies."""
    words = ("#" if _varies(word) else word for word in _words(name))
    return re.sub(r"#( (to )?#)+", "#", " ".join(words))


def without_version(pattern: str) -> str:
    return " ".join(_VERSION.sub("", pattern).split())


def stem_of(folder: Folder, file: Path) -> str:
    """A file's path in the folder without its suffix, since a series may change its format."""
    return without_suffixes(folder.name(file))


def in_series(folder: Folder, files: Iterable[Path]) -> list[list[Path]]:
    """Group files into series. Two formats of one file are not put in the same one."""
    found: dict[tuple[str, int], list[Path]] = {}
    seen: dict[str, int] = {}
    for file in files:
        stem = stem_of(folder, file)
        seen[stem] = seen.get(stem, 0) + 1
        found.setdefault((pattern_of(stem), seen[stem]), []).append(file)
    return list(found.values())


def label_of(folder: Folder, files: Sequence[Path]) -> str:
    """The names of a few files, or the first and the last of many."""
    if len(files) <= 3:
        return folder.names(files)
    names = sorted(map(folder.name, files), key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))
    return f"{names[0]} to {names[-1]} ({counted(len(files), 'file')})"


class Keys:
    """Names the tables of one folder."""

    def __init__(self, folder: Folder, series: Sequence[Sequence[Path]]) -> None:
        self._folder, self._bases = folder, Counter(map(_base_of, series))
        self.stems = Counter(short_name(file) for files in series for file in files)

        self._taken: set[str] = set()

    def new(self, files: Sequence[Path], sheet: str | None = None, *, names_sheet: bool = False) -> str:
        """A key for the table of these files, which is never a name that also means other files.

        The key has the sheet's name if `names_sheet` is set, or else if the files' own name is taken.
        """
        own, base = Counter(map(short_name, set(files))), _base_of(files)
        is_shared = self._bases[base] > 1 or self.stems[base] > own[base]
        if is_shared and len(set(files)) == 1:
            base = stem_of(self._folder, files[0])
        elif is_shared and (place := self._folder.name(Path(os.path.commonpath(files)))):
            base = f"{place}/{base}"
        is_a_file = (
            len(set(files)) > 1 and self.stems[base] and (len(own) > 1 or self.stems[base] > own[base])
        )
        bare = f"{base} series" if is_a_file else base
        if names_sheet:  # The bare name would mean the whole workbook, so no table gets it.
            self._taken.add(bare)
        with_sheet = f"{base} {sheet}" if sheet else bare
        numbered = (f"{with_sheet if names_sheet else base}_{number}" for number in count(2))
        choices = chain([bare, with_sheet], numbered)
        self._taken.add(key := next(choice for choice in choices if choice not in self._taken))
        return key


def _base_of(files: Sequence[Path]) -> str:
    """A file's own name, or what a series' names share: "sales" for sales-01.csv and sales-02.csv."""
    stems = [without_suffixes(file.name) for file in files]
    base = short_name(files[0])
    if len(set(stems)) > 1:
        base = os.path.commonprefix(stems)
        if any(
            re.fullmatch(r"[a-zA-Z][a-z]|[A-Z]{2}", stem[len(base) - 1 : len(base) + 1]) for stem in stems
        ):
            base = re.sub(r"[A-Z]?[^\W\d_A-Z]*$", "", base)  # March and May share no word.
        words = [word for word in pattern_of(stems[0]).split() if word != "#"]
        base = re.sub(r"[\W\d_]+$", "", base) or "_".join(words) or "series"
    if base in ("part", "data") and len(set(files)) > 1:
        shared = Path(os.path.commonpath([file.parent for file in files]))
        base = next((place.name for place in (shared, *shared.parents) if "=" not in place.name), base)
    return base


def short_name(file: Path) -> str:
    return file.name.partition(".")[0]


def note_oddities(folder: Folder, files: Sequence[Path], notes: Notes) -> None:
    """Warn of a file that a total over the series would count twice, and of a month that it would lack."""
    stems = {file: stem_of(folder, file) for file in files}
    figures = {file: [word for word in _words(stem) if _varies(word)] for file, stem in stems.items()}
    usual, times = Counter(map(len, figures.values())).most_common(1)[0]
    if times * 2 > len(files) and (odd := [file for file in files if len(figures[file]) != usual]):
        notes.warn(
            f"Joined, though not numbered like the rest of the series: {folder.names(odd)}. If that is a "
            "summary or a revised copy, its rows count twice; load the others alone."
        )
    found = [_MONTH.search(stem) for stem in stems.values()]
    months = sorted(_months(found))
    gaps = sorted(set(range(months[0], months[-1])) - set(months)) if months and all(found) else []
    if gaps:  # A month that is there in some other file has a warning of its own.
        stem = pattern_of(stems[files[0]]).split()[0]
        there = (_MONTH.search(file.name) for file in folder.files if stem in pattern_of(file.name).split())
        gaps = sorted(set(gaps) - _months(there))
    if gaps and len(gaps) * 3 <= len(months):
        named = listed([f"{at // 12}-{at % 12 + 1:02}" for at in gaps], 12)
        notes.warn(f"The series {label_of(folder, files)} has no file for {named}. A total lacks it.")


def _months(found: Iterable[re.Match[str] | None]) -> set[int]:
    """The months that were found, counted from the year 0 so that neighbours differ by one."""
    return {int(match[1]) * 12 + int(match[2]) - 1 for match in found if match}


def _words(name: str) -> list[str]:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    name = _PART.sub(r"\1", name)
    return _WORD.findall(_HASH.sub("0", _UUID.sub("0", _PARTITION.sub("0", name))))


def _varies(word: str) -> bool:
    return word[0].isdigit() or (word in MONTHS and word not in _ALSO_WORDS)
