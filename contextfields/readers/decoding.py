"""From bytes to text, in whatever encoding the file was saved."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

from contextfields.errors import InputError
from contextfields.notes import Notes
from contextfields.readers.content import Content

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONTROL = bytes(set(range(32)) - set(b"\t\n\v\f\r\x1a\x1b"))
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")
_JAPANESE_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]{2,}")
_OTHER_SCRIPTS = [
    "cp1251",
    "koi8_r",
    "cp1253",
    "cp1255",
    "cp1256",
    "cp932",
    "gb18030",
    "big5",
    "cp949",
    "euc_jp",
]
_STRAY = "contextfields.stray"


def _stray_bytes_as_western(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeDecodeError):
        raise error
    byte = error.object[error.start : error.start + 1]
    return byte.decode("cp1252", "ignore") or byte.decode("latin-1"), error.start + 1


codecs.register_error(_STRAY, _stray_bytes_as_western)


def marked_encoding(head: bytes) -> str | None:
    """The encoding that a byte-order mark, or UTF-16's pattern of zeros, declares."""
    for mark, name in _BOMS:
        if head.startswith(mark):
            return name
    even, odd = head[0:2000:2], head[1:2000:2]
    for zeros, letters, name in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > len(zeros) * 0.6 and len(letters.translate(None, _CONTROL)) > len(letters) * 0.95:
            return name
    return None


def is_binary(head: bytes) -> bool:
    sample = head[:8192].rstrip(b"\0") or head[:8192]
    controls = len(sample) - len(sample.translate(None, _CONTROL))
    # A few NULs are padding from a fixed-width export; other control bytes are not.
    is_noisy = controls - sample.count(0) > 1 + len(sample) * 0.02 or controls > len(sample) * 0.2
    return is_noisy and marked_encoding(head) is None


def read_text(content: Content, encoding: str | None, notes: Notes) -> str:
    return b"".join(utf8_blocks(content, encoding, notes)).decode()


def utf8_blocks(content: Content, encoding: str | None, notes: Notes) -> Iterator[bytes]:
    """The file as UTF-8 without a byte-order mark. Each block holds whole characters."""
    if encoding is None and is_binary(content.head):
        raise InputError(f"{content.path}, line 1: binary data in no format that can be read, not text.")
    declared = encoding or marked_encoding(content.head)
    if declared and codecs.lookup(declared).name == "utf-8":
        declared = "utf-8-sig"
    decoder = codecs.getincrementaldecoder(declared or "utf-8")()
    settled = declared is not None
    for done, block in enumerate(chain(content.blocks(), [b""])):
        if not settled and block.isascii() and not decoder.getstate()[0]:
            yield block
        else:
            try:
                text = decoder.decode(block, final=not block)
            except UnicodeError as error:
                if declared or not block:
                    raise _undecodable(content, error, done, at_end=not block) from error
                waiting, settled = decoder.getstate()[0], True
                decoder = _legacy_decoder(waiting + block, notes)
                text = decoder.decode(waiting + block)
            yield text.encode()


def _legacy_decoder(data: bytes, notes: Notes) -> codecs.IncrementalDecoder:
    sample = b"\n".join([line for line in data.splitlines() if not line.isascii()][:500])[:100_000]
    runs = _HIGH_RUN.findall(sample)
    if sum(run.decode(errors="ignore").encode() == run for run in runs) * 2 >= len(runs):
        notes.warn("Mostly UTF-8, with stray bytes that were read as Windows-1252; check accented names.")
        return codecs.getincrementaldecoder("utf-8")(_STRAY)
    # Western text has its accents one or two at a time, and detectors often take it for something else.
    name = "cp1252"
    if _is_shift_jis(sample):
        name = "cp932"
    elif sum(len(run) for run in runs if len(run) > 2) * 2 > sum(map(len, runs)):
        from charset_normalizer import from_bytes

        best = from_bytes(sample, cp_isolation=_OTHER_SCRIPTS).best()
        name = best.encoding if best else name
    notes.add(f"Not UTF-8, so read as {name}. If letters look wrong, set encoding=.")
    return codecs.getincrementaldecoder(name)(_STRAY)


def _is_shift_jis(sample: bytes) -> bool:
    """Its second bytes are often ASCII, so short names hide from the test on runs of high bytes."""
    try:
        text = sample.decode("cp932")
    except UnicodeDecodeError:
        return False
    wide = [character for character in text if not character.isascii()]
    common = sum(character.encode("cp932")[0] < 0xA0 for character in wide)
    return common * 2 > len(wide) and sum(map(len, _JAPANESE_WORD.findall(text))) * 5 > len(wide) * 2


def _undecodable(content: Content, error: UnicodeError, blocks_done: int, *, at_end: bool) -> InputError:
    earlier = (block for _, block in zip(range(blocks_done), content.blocks(), strict=False))
    line = 1 + sum(block.count(b"\n") for block in earlier)
    if isinstance(error, UnicodeDecodeError):
        line += error.object[: error.start].count(b"\n")
    cause = "it ends in the middle of a character, so it may be truncated" if at_end else f"{error}"
    return InputError(f"{content.path}, line {line}: {cause}. If it has another encoding, set encoding=.")
