"""Compressed files and zips, whose members are read as if they lay on disk."""

import bz2
import gzip
import lzma
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

from contextfields.errors import InputError
from contextfields.readers.content import Content, Packing
from contextfields.readers.format import Format


def _open_zstd(file: IO[bytes]) -> Any:
    import pyarrow as pa  # Unlike zstandard's reader, it reports a truncated frame.

    return pa.CompressedInputStream(file, "zstd")


_PACKINGS = {
    rb"\x1f\x8b": Packing("gzip", gzip.open),  # type: ignore[arg-type]
    rb"BZh.(1AY&SY|\x17rE8P\x90)": Packing("bzip2", bz2.open),
    rb"\xfd7zXZ\0": Packing("xz", lzma.open),
    rb"\x28\xb5\x2f\xfd": Packing("zstd", _open_zstd),
}


class Compressed(Format):
    """One file in gzip, bzip2, xz or zstd. A file that was compressed twice is not unpacked again."""

    name = "compressed"
    signature = b"|".join(_PACKINGS)
    kind = "other"

    def recognises(self, content: Content) -> bool:
        return not content.packing and super().recognises(content)

    def members(self, content: Content) -> list[Content]:
        fitting = (
            packing for start, packing in _PACKINGS.items() if re.match(start, content.head, re.DOTALL)
        )
        return [content.member(next(fitting))]


class Zip(Format):
    name = "zip"
    kind = "other"

    def recognises(self, content: Content) -> bool:
        return content.is_zip

    def members(self, content: Content) -> list[Content]:
        with content.zip() as archive:
            entries = [
                entry
                for entry in archive.infolist()
                if not entry.is_dir() and not entry.filename.startswith("__MACOSX/")
            ]
        if any(entry.flag_bits & 1 for entry in entries):
            raise InputError(f"{content.path}: the archive is protected by a password. Unpack it first.")
        return [content.member(Packing("zip", partial(_open_entry, entry))) for entry in entries]


@contextmanager
def _open_entry(entry: zipfile.ZipInfo, file: IO[bytes]) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(file) as archive, archive.open(entry) as stream:
        yield stream
