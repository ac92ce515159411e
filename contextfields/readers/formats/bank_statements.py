"""Bank statements in formats that have no reader. They load as text, with a warning."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from contextfields.loaded import Loaded
from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.readers.content import Content
from contextfields.readers.formats.text import Text

if TYPE_CHECKING:
    from contextfields.readers.format import Tables

_STATEMENTS = {
    "OFX": r"\A\s*(OFXHEADER:|<OFX>)|<\?OFX ",
    "CAMT XML": r"xmlns(:\w+)?=.urn:iso:std:iso:20022:tech:xsd:camt\.05[234]",
    "MT940": r"(?ms)^:20:.*^:25:.*^:60[FM]:",
    "QIF": r"\A\s*!Type:",
}


class BankStatement(Text):
    suffixes = ()

    def resembles(self, content: Content) -> bool:
        return bool(_statement_formats(content))

    def read(self, content: Content, options: Table, notes: Notes, *, as_table: bool) -> Loaded | Tables:
        result = super().read(content, options, notes, as_table=as_table)
        if not as_table:
            warn_if_statement(content, notes)
        return result


def warn_if_statement(content: Content, notes: Notes) -> None:
    """Warn that a file which was read as text is a bank statement, if it is one."""
    for name in _statement_formats(content):
        notes.warn(
            f"This is a bank statement in {name} format. It is plain text here, and its transactions "
            "were not read as a table. If the bank can export CSV, use that."
        )


def _statement_formats(content: Content) -> list[str]:
    return [name for name, pattern in _STATEMENTS.items() if re.search(pattern, content.start[:4000])]
