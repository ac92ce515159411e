"""From bytes to text, in the encoding that the user names or else the one that chardet finds."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain, islice

from contextfields.errors import InputError
from contextfields.notes import Notes
from contextfields.readers.charsets import encoding_of, is_plain
from contextfields.readers.content import Content

_HIGH_RUN = re.compile(rb"[\x80-\xff]+")


def read_text(content: Content, notes: Notes) -> str:
    """The whole file as text."""
    return b"".join(utf8_blocks(content, notes)).decode()


def utf8_blocks(content: Content, notes: Notes) -> Iterator[bytes]:
    """The file as UTF-8 without a byte-order mark. Each block holds whole characters."""
    encoding = content.encoding
    if encoding is None and content.is_binary:
        raise InputError(f"{content.path}, line 1: binary data in no format that can be read, not text.")
    name, decoder = "", None
    for done, block in enumerate(chain(content.blocks(), [b""])):
        if decoder is None and encoding is None and is_plain(block):
            yield block
            continue
        if decoder is None:
            name = codecs.lookup(encoding or (encoding_of(block) if done else content.head_encoding)).name
            errors = "strict" if encoding else "replace"
            decoder = codecs.getincrementaldecoder("utf-8-sig" if name == "utf-8" else name)(errors)
        if not block:
            decoder.errors = "strict"
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError as error:
            raise _undecodable(content, error, done, at_end=not block) from error
        if encoding is None:
            _note_choice(name, block, text, notes)
        yield text.encode()


def _note_choice(name: str, block: bytes, text: str, notes: Notes) -> None:
    """Say which encoding was guessed, and warn if part of the block seems to be in another."""
    is_garbled = "\ufffd" in text and text.count("\ufffd") > block.count("\ufffd".encode())
    if not name.startswith("utf"):
        notes.add(f"Not UTF-8, so read as {name}. If letters look wrong, set encoding=.")
        runs = [run[0] for run in islice(_HIGH_RUN.finditer(block), 2000)]
        is_garbled |= sum(run.decode(errors="ignore").encode() == run for run in runs) * 2 > len(runs)
    if is_garbled:
        notes.warn(
            f"Read as {name}, but part of it is in another encoding, so one name may come out in two ways. "
            "Set encoding=, or save the file again as UTF-8."
        )


def _undecodable(content: Content, error: UnicodeError, blocks_done: int, *, at_end: bool) -> InputError:
    earlier = (block for _, block in zip(range(blocks_done), content.blocks(), strict=False))
    line = 1 + sum(block.count(b"\n") for block in earlier)
    if isinstance(error, UnicodeDecodeError):
        line += error.object[: error.start].count(b"\n")
    cause = "it ends in the middle of a character, so it may be truncated" if at_end else f"{error}"
    return InputError(f"{content.path}, line {line}: {cause}. If it has another encoding, set encoding=.")
