"""Workbooks and Word files as the zip archives that they are."""

import io
import re
import zipfile
from pathlib import Path

_STAMP = re.compile(rb"(<dcterms:(?:created|modified)\b[^>]*>)[^<]*")
_MOST_BYTES = 2**31
_FORBIDDEN = {
    "macros": re.compile(r"(?i)vbaProject|macroEnabled|macrosheet|activeX|/control$"),
    "an embedded object": re.compile(r"(?i)oleObject|embeddings/|/package$"),
    "a link to outside data": re.compile(r"(?i)externalLink|connections|queryTable|webextension"),
}
_REACHES_OUT = re.compile(
    r"(?i)\||\b(WEBSERVICE|HYPERLINK|IMAGE|RTD|DDE|CALL|EXEC|REGISTER[.\w]*|IMPORT\w+|PY)\s*\("
    r"|\[[^\]]*\][\w.]*!"
)
_QUOTED = re.compile(r'"[^"]*"|\'[^\']*\'')
_FORMULAS = (
    "{*}f",
    "{*}definedName",
    "{*}formula",
    "{*}formula1",
    "{*}formula2",
    "{*}calculatedColumnFormula",
)
_MAY_HOLD_FORMULAS = re.compile(rb"[<:](f|definedName|formula\d?|calculatedColumnFormula)[\s>]|\x00")


class ActiveContent(ValueError):
    """A workbook would run or fetch something."""


def repeatable(data: bytes) -> bytes:
    """The file without the times at which it was written, so that the same content has the same hash."""
    if not zipfile.is_zipfile(io.BytesIO(data)):
        raise ValueError("These bytes are not an xlsx workbook.")
    sink = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as given, zipfile.ZipFile(sink, "w") as made:
        for name in given.namelist():
            content = given.read(name)
            if name == "docProps/core.xml":
                content = _STAMP.sub(rb"\g<1>2000-01-01T00:00:00Z", content)
            made.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return sink.getvalue()


def require_inert_workbook(path: Path) -> None:
    """Raise `ActiveContent` unless opening the workbook runs nothing and fetches nothing."""
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise ValueError("it is no xlsx workbook")
        if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
            raise ValueError("it unpacks to more than 2 GB")
        for name in archive.namelist():
            _refuse_forbidden(name)
            content = archive.read(name)
            if name.endswith(".rels") or name == "[Content_Types].xml":
                _inspect_parts(content)
            elif not name.startswith("xl/media/") and _is_xml(content) and _MAY_HOLD_FORMULAS.search(content):
                _inspect_formulas(content)


def _is_xml(content: bytes) -> bool:
    return content.lstrip(b"\xef\xbb\xbf\xff\xfe\x00 \t\r\n").startswith(b"<")


def _refuse_forbidden(text: str) -> None:
    for what, sign in _FORBIDDEN.items():
        if sign.search(text):
            raise ActiveContent(f"it holds {what}")


def _inspect_parts(content: bytes) -> None:
    from lxml import etree

    for _, part in etree.iterparse(io.BytesIO(content), resolve_entities=False):
        _refuse_forbidden(part.get("Type") or part.get("ContentType") or "")
        if part.get("TargetMode", "").lower() == "external":
            raise ActiveContent(f"it links to {part.get('Target')!r:.100}")


def _inspect_formulas(content: bytes) -> None:
    from lxml import etree

    for _, formula in etree.iterparse(io.BytesIO(content), tag=_FORMULAS, resolve_entities=False):
        text = "".join(formula.itertext())
        # A sheet's name holds no bracket or slash, so a quoted name with one is that of another file.
        is_file = any(re.search(r"[\[\\/]", name) for name in _QUOTED.findall(text) if name[0] == "'")
        if is_file or _REACHES_OUT.search(_QUOTED.sub("", text.replace('HYPERLINK("#', "("))):
            raise ActiveContent(f"its formula ={text:.100} reaches outside the workbook")
