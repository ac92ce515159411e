"""From bytes to text, in the encoding that the user names or else the one that chardet finds."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain, islice

from contextfields.errors import InputError
from contextfields.notes import Notes
from contextfields.readers.content import Content

_CONTROL = bytes(set(range(32)) - set(b"\t\n\v\f\r\x1a\x1b"))
_NOT_PLAIN = re.compile(rb"[^\x01-\x7f]")
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")
_PRIOR = {"cp1252": 2}
"""Where £ is a ledger's only such character, chardet cannot tell it from Polish Ł, and picks either."""


def encoding_of(data: bytes) -> str:
    if _is_plain(data):
        return "utf-8"
    import chardet

    first = next(_NOT_PLAIN.finditer(data)).start()
    found = chardet.detect_all(
        data[data.rfind(b"\n", 0, first) + 1 :],
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=1 << 16,
        prefer_superset=True,
        compat_names=False,
    )
    best = max(found, key=lambda one: one["confidence"] * _PRIOR.get(one["encoding"] or "", 1))
    return best["encoding"] or "utf-8"


def is_binary(head: bytes) -> bool:
    sample = head[:8192].rstrip(b"\0") or head[:8192]
    controls = len(sample) - len(sample.translate(None, _CONTROL))
    # A few NULs are padding from a fixed-width export; other control bytes are not.
    is_noisy = controls - sample.count(0) > 1 + len(sample) * 0.02 or controls > len(sample) * 0.2
    return is_noisy and not encoding_of(head).startswith(("utf-16", "utf-32"))


def read_text(content: Content, encoding: str | None, notes: Notes) -> str:
    return b"".join(utf8_blocks(content, encoding, notes)).decode()


def utf8_blocks(content: Content, encoding: str | None, notes: Notes) -> Iterator[bytes]:
    """The file as UTF-8 without a byte-order mark. Each block holds whole characters."""
    if encoding is None and is_binary(content.head):
        raise InputError(f"{content.path}, line 1: binary data in no format that can be read, not text.")
    name, decoder = "", None
    for done, block in enumerate(chain(content.blocks(), [b""])):
        if decoder is None and encoding is None and _is_plain(block):
            yield block
            continue
        if decoder is None:
            name = codecs.lookup(encoding or encoding_of(block)).name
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


def _is_plain(data: bytes) -> bool:
    return data.isascii() and b"\0" not in data


def _note_choice(name: str, block: bytes, text: str, notes: Notes) -> None:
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
