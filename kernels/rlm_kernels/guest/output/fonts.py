"""Chart labels in scripts that matplotlib's own font lacks."""

import contextlib
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

_CJK_FAMILY = re.compile(r"CJK|Source Han|WenQuanYi|IPA\w*Gothic|Takao|Nanum|Hiragino|PingFang|Sans Fallback")
_MISSING_GLYPH = re.compile(r"Glyph (\d+) .* missing from")
_SHOWN_GLYPHS = 12


class _FallbackSetter:
    """An import finder that finds nothing. It learns when the first chart is about to be made."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "matplotlib.figure":
            import matplotlib
            from matplotlib.font_manager import fontManager

            found = sorted({font.name for font in fontManager.ttflist if _CJK_FAMILY.search(font.name)})
            matplotlib.rcParams["font.family"] = [*matplotlib.rcParams["font.family"], *found[:3]]


def add_fallback_on_import() -> None:
    sys.meta_path.insert(0, _FallbackSetter())


@contextlib.contextmanager
def glyph_warnings_folded(write: Callable[[str], None]) -> Iterator[None]:
    """Reports missing glyphs in one line, where matplotlib gives a warning and a line of source for each."""
    missing: dict[str, None] = {}
    show = warnings.showwarning

    def fold(message: Any, *details: Any, **more: Any) -> None:
        if glyph := _MISSING_GLYPH.match(str(message)):
            missing[chr(int(glyph[1]))] = None
        else:
            show(message, *details, **more)

    warnings.showwarning = fold
    try:
        yield
    finally:
        if warnings.showwarning is fold:
            warnings.showwarning = show
        if missing:
            glyphs = "".join(missing)[:_SHOWN_GLYPHS] + "…" * (len(missing) > _SHOWN_GLYPHS)
            write(f"[The chart's font lacks {glyphs}, so labels with these characters will not be drawn.]\n")
