"""HTML from an agent's kernel, made safe to put in a notebook's page.

Plain markup, such as a DataFrame's, goes in the page. Anything else is shown whole, in a sandboxed frame.
"""

import html
import re
import uuid

import lxml.etree
import lxml.html

_PLAIN_TAGS = frozenset(
    {
        *("table", "caption", "colgroup", "col", "thead", "tbody", "tfoot", "tr", "th", "td"),
        *("div", "p", "h1", "h2", "h3", "h4", "h5", "h6", "pre", "blockquote", "hr", "br", "center"),
        *("ul", "ol", "li", "dl", "dt", "dd", "details", "summary", "figure", "figcaption", "progress"),
        *("span", "b", "i", "u", "s", "em", "strong", "small", "sub", "sup", "code", "tt", "kbd", "mark"),
        *("del", "ins", "font", "a", "img", "style"),
    }
)
_PLAIN_ATTRIBUTES = frozenset(
    {
        *("class", "id", "title", "alt", "open", "start", "scope", "scoped", "type", "value", "max"),
        *("colspan", "rowspan", "span", "border", "cellpadding", "cellspacing", "width", "height"),
        *("align", "halign", "valign", "color", "size", "target", "rel"),
    }
)
_CSS_TEXT = r"""[\w\s.,:;#%!+*/>~=\[\]-]|"[\w\s.,#-]*"|'[\w\s.,#-]*'"""
_CSS_CALL = r"(?<![\w-])(?:rgba?|hsla?|var|calc|linear-gradient)\(|:(?:not|is|nth-child|nth-of-type)\(|\)"
_CSS = re.compile(rf"(?:{_CSS_CALL}|(?!/\*)(?:{_CSS_TEXT}))*+")
"""Matches CSS with no escape, comment, at-rule or brace, and no function that could load anything."""
_RULE = re.compile(r"([^{}]*)\{([^{}]*)\}\s*")
_WHOLE_PAGE = re.compile(r"</?(html|head|body|frameset)\b", re.IGNORECASE)
"""Matches the tags of a whole page, which the parser merges or drops."""
_LINKS = {"href": re.compile(r"https://.*|mailto:.*"), "src": re.compile(r"data:image/.*", re.DOTALL)}
_POLICY = "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval' blob:; style-src 'unsafe-inline'; "
_POLICY += "img-src data: blob:; font-src data:; media-src data: blob:; form-action 'none'; base-uri 'none'"
_PARSER = lxml.html.HTMLParser(remove_comments=True, remove_pis=True, huge_tree=True)


def safe_html(source: str) -> str:
    if "<" not in source:
        return source
    try:
        root = lxml.html.document_fromstring(f"<html><body>{source}", _PARSER).body
    except (lxml.etree.LxmlError, ValueError):
        return _framed(source)
    is_whole = not (_WHOLE_PAGE.search(source) or _PARSER.error_log.filter_from_fatals())
    if not (is_whole and all(map(_is_plain, root.iterdescendants()))):
        return _framed(source)
    own_class = f"rlm-{uuid.uuid4().hex}"
    for style in root.iter("style"):
        style.text = f":where(.{own_class}) {{{style.text or ''}}}"
    for link in root.iter("a"):
        link.attrib.update({"target": "_blank", "rel": "noopener noreferrer"})
    root.tag = "div"
    root.set("class", own_class)
    root.set("style", "contain: paint; overflow-x: auto")  # So that nothing in it can overlay the page.
    return str(lxml.html.tostring(root, encoding="unicode"))


def is_plain_css(text: str) -> bool:
    """Whether declarations or a selector can neither load anything nor end the rule that they are in."""
    return bool(_CSS.fullmatch(text))


def _is_plain(element: lxml.html.HtmlElement) -> bool:
    if element.tag not in _PLAIN_TAGS or (element.tag == "style" and not _is_plain_sheet(element.text or "")):
        return False
    checks = {**_LINKS, "style": _CSS}
    return all(
        name in _PLAIN_ATTRIBUTES or (name in checks and checks[name].fullmatch(value))
        for name, value in element.items()
    )


def _is_plain_sheet(sheet: str) -> bool:
    end = len(sheet) - len(sheet.lstrip())
    while rule := _RULE.match(sheet, end):
        if not all(map(is_plain_css, rule.groups())):
            return False
        end = rule.end()
    return end == len(sheet)


def _framed(source: str) -> str:
    """A frame whose scripts run in an origin of their own, and can load nothing.

    It holds a second one, since only its parent's policy can keep a frame from going to another address.
    """
    policy = f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
    outer = f'<!DOCTYPE html>{policy}<body style="margin: 0; height: 100vh">{_frame(source)}'
    return f'<div style="height: 480px; resize: vertical; overflow: hidden">{_frame(outer)}</div>'


def _frame(page: str) -> str:
    style = "display: block; width: 100%; height: 100%; border: 0; background: white"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'
