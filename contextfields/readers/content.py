"""A file's bytes: what format they are, decompressed within a limit, with failures explained."""

from __future__ import annotations

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from contextfields.errors import InputError
from contextfields.readers.registry import FORMATS, TEXT, Format, by_signature

# Real exports shrink 5 to 50 times. Small files may shrink more, and do no harm.
MAX_EXPANSION, _USUAL_EXPANSION = 200, 50
FREE_EXPANSION_BYTES = 256 << 20
BLOCK_BYTES = 8 << 20
HEAD_BYTES = 256 << 10

_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\0": "xz", b"\x28\xb5\x2f\xfd": "zstd", b"PK\x03\x04": "zip"}
_COMPRESSED_SUFFIXES = (".gz", ".gzip", ".bz2", ".xz", ".zst", ".zstd", ".zip")


@dataclass(frozen=True)
class Content:
    """A file, seen through its compression. `format` is text unless a signature says otherwise."""

    path: Path
    size: int
    compression: str | None
    format: Format = TEXT
    head: bytes = b""

    @classmethod
    def of(cls, path: Path) -> Content:
        with explained(path):
            with path.open("rb") as file:
                compression = _compression(file.read(10))
            size = path.stat().st_size
            if compression == "zip" and (zipped := _zipped_format(path, size)):
                return cls(path, size, None, zipped)
            with path.open("rb") as file, cls(path, size, compression)._opened(file) as stream:
                head = stream.read(HEAD_BYTES)
        return cls(path, size, compression, by_signature(head), head)

    @property
    def suffix(self) -> str:
        return inner_suffix(self.path)

    @property
    def starts_with_records(self) -> bool:
        return b"".join(self.head[:200].split()).startswith(b"[{")

    @property
    def likely_size(self) -> int:
        return self.size * (6 if self.compression else 1)

    def blocks(self) -> Iterator[bytes]:
        """A small first block, then large ones."""
        is_measured = False
        for block, stored, expanded in self._expanding():
            if expanded > max(stored * _USUAL_EXPANSION, BLOCK_BYTES) and not is_measured:
                # Read through once, so that a refusal comes before anything is held or parsed.
                is_measured = all(self._expanding())
            yield block

    def _expanding(self) -> Iterator[tuple[bytes, int, int]]:
        """Each block, with the bytes read and the bytes made so far."""
        total = 0
        with explained(self.path), self.path.open("rb") as file, self._opened(file) as stream:
            while block := stream.read(BLOCK_BYTES if total else HEAD_BYTES):
                total += len(block)
                refuse_expansion(self.path, stored := file.tell(), total)
                yield block, stored, total

    def read(self) -> bytes:
        return b"".join(self.blocks())

    @contextmanager
    def _opened(self, file: IO[bytes]) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            stream: object = file
            if self.compression == "zip":
                archive = stack.enter_context(zipfile.ZipFile(file))
                stream = stack.enter_context(archive.open(_only_member(self.path, archive)))
            elif self.compression == "zstd":
                import pyarrow as pa  # Unlike zstandard's reader, it reports a truncated frame.

                stream = stack.enter_context(pa.CompressedInputStream(file, "zstd"))
            elif self.compression:
                opener = {"gzip": gzip, "bzip2": bz2, "xz": lzma}[self.compression].open
                stream = stack.enter_context(opener(file))
            yield cast(IO[bytes], stream)


def inner_suffix(path: Path) -> str:
    suffix = path.suffix.lower()
    return path.with_suffix("").suffix.lower() if suffix in _COMPRESSED_SUFFIXES else suffix


def without_suffixes(name: str) -> str:
    return re.sub(r"(?i)(\.snappy)?\.[a-z]\w{0,7}?(\.(gz|gzip|bz2|xz|zstd?|zip))?$", "", name)


def refuse_expansion(path: Path, size: int, expanded: int) -> None:
    if expanded > max(FREE_EXPANSION_BYTES, size * MAX_EXPANSION):
        raise InputError(
            f"{path}: it expands to over {MAX_EXPANSION} times its size. If that is right, unpack it first."
        )


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{error.filename or path}: {error.strerror.lower()}.") from error
        raise InputError(f"{path}: the compressed data is truncated or damaged ({error}).") from error


def _compression(start: bytes) -> str | None:
    if start[:3] == b"BZh" and start[4:] in (b"1AY&SY", b"\x17rE8P\x90"):
        return "bzip2"
    return next((name for magic, name in _COMPRESSIONS.items() if start.startswith(magic)), None)


def _zipped_format(path: Path, size: int) -> Format | None:
    with zipfile.ZipFile(path) as archive:
        refuse_expansion(path, size, sum(member.file_size for member in archive.infolist()))
        return next((one for one in FORMATS if one.is_zip and one.is_zip(archive)), None)


def _only_member(path: Path, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [m for m in archive.infolist() if not m.is_dir() and not m.filename.startswith("__MACOSX/")]
    if len(members) != 1:
        raise InputError(
            f"{path}: a zip of {len(members)} files, and no workbook or Word file. Unpack an archive and "
            "pass the folder; save another document as PDF."
        )
    if members[0].flag_bits & 1:
        raise InputError(f"{path}: the archive is protected by a password. Unpack it first.")
    return members[0]
