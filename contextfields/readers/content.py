"""A file's bytes as a format sees them: unpacked within a limit, and with failures explained."""

from __future__ import annotations

import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO

from contextfields.errors import InputError
from contextfields.readers.charsets import encoding_of

# Real exports shrink 5 to 50 times. Small files may shrink more, and do no harm.
MAX_EXPANSION, _USUAL_EXPANSION = 200, 50
FREE_EXPANSION_BYTES = 256 << 20
LIKELY_EXPANSION = 6
BLOCK_BYTES = 8 << 20
HEAD_BYTES = 256 << 10

_COMPRESSED_SUFFIXES = (".gz", ".gzip", ".bz2", ".xz", ".zst", ".zstd", ".zip")
_CONTROL = bytes(set(range(32)) - set(b"\t\n\v\f\r\x1a\x1b"))
_MARKUP = re.compile(r"(?i)\s*<(!doctype|html|\?xml|table|head|body|meta|style|div)")


@dataclass(frozen=True)
class Packing:
    """How a member lies in its container. `open` takes the open container, and gives the member's bytes."""

    name: str
    open: Callable[[IO[bytes]], AbstractContextManager[IO[bytes]]]


@dataclass(frozen=True)
class Content:
    """A file, or a member of one such as the CSV in a gzip file.

    Attributes:
        size: The bytes that it takes on disk.
        encoding: The encoding that the user named, if any.
        packing: How to reach it, if it is a member.
    """

    path: Path
    size: int
    encoding: str | None = None
    packing: Packing | None = None

    @classmethod
    def of(cls, path: Path, encoding: str | None = None) -> Content:
        """A file as it lies on disk. `registry.open_file` also looks inside a container."""
        with explained(path):
            return cls(path, path.stat().st_size, encoding)

    def member(self, packing: Packing) -> Content:
        """A file inside this one. Nothing is unpacked until it is read."""
        return replace(self, packing=packing)

    @cached_property
    def head(self) -> bytes:
        """Its first 256 KiB, by which formats recognise it."""
        with self._opened() as (_, stream):
            return stream.read(HEAD_BYTES)

    @property
    def suffix(self) -> str:
        return inner_suffix(self.path)

    @property
    def likely_size(self) -> int:
        """About its size once it is unpacked."""
        return self.size * LIKELY_EXPANSION if self.packing else self.size

    @cached_property
    def head_encoding(self) -> str:
        """The encoding that the head seems to be in, whatever the user named."""
        return encoding_of(self.head)

    @cached_property
    def start(self) -> str:
        """The head as text."""
        return self.head.decode(self.encoding or self.head_encoding, "replace").removeprefix("\ufeff")

    @property
    def is_markup(self) -> bool:
        """Whether it starts as HTML or XML does."""
        return bool(_MARKUP.match(self.start))

    @property
    def is_binary(self) -> bool:
        sample = self.head[:8192].rstrip(b"\0") or self.head[:8192]
        controls = len(sample) - len(sample.translate(None, _CONTROL))
        # A few NULs are padding from a fixed-width export; other control bytes are not.
        is_noisy = controls - sample.count(0) > 1 + len(sample) * 0.02 or controls > len(sample) * 0.2
        return is_noisy and not self.head_encoding.startswith(("utf-16", "utf-32"))

    @property
    def is_zip(self) -> bool:
        """Whether it is a zip on disk. One that is itself a member is not looked into."""
        return not self.packing and self.head.startswith(b"PK\x03\x04")

    @contextmanager
    def zip(self) -> Iterator[zipfile.ZipFile]:
        """The open archive, for a file that `is_zip`. One that expands too far is refused."""
        with explained(self.path), zipfile.ZipFile(self.path) as archive:
            refuse_expansion(self.path, self.size, sum(member.file_size for member in archive.infolist()))
            yield archive

    def read(self) -> bytes:
        return b"".join(self.blocks())

    def blocks(self) -> Iterator[bytes]:
        """All of its bytes: the head, and then large blocks."""
        is_measured = False
        for block, stored, expanded in self._expanding():
            if expanded > max(stored * _USUAL_EXPANSION, BLOCK_BYTES) and not is_measured:
                # Read through once, so that a refusal comes before anything is held or parsed.
                is_measured = all(self._expanding())
            yield block

    def _expanding(self) -> Iterator[tuple[bytes, int, int]]:
        """Each block, with the bytes read and the bytes made so far."""
        total = 0
        with self._opened() as (file, stream):
            while block := stream.read(BLOCK_BYTES if total else HEAD_BYTES):
                total += len(block)
                refuse_expansion(self.path, stored := file.tell(), total)
                yield block, stored, total

    @contextmanager
    def _opened(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """The file on disk, and the stream of unpacked bytes that reads from it."""
        unpack = self.packing.open if self.packing else nullcontext
        with explained(self.path), self.path.open("rb") as file, unpack(file) as stream:
            yield file, stream


def inner_suffix(path: Path) -> str:
    """A file's suffix, looking past that of a compression: ".csv" for "ledger.csv.gz"."""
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
    """Turn a failure to open or unpack a file into an `InputError`."""
    try:
        yield
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{error.filename or path}: {error.strerror.lower()}.") from error
        raise InputError(f"{path}: the compressed data is truncated or damaged ({error}).") from error
