"""A value in the terminal."""

import sys

from rich import box
from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.markdown import Markdown
from rich.table import Table
from rich.text import Text

from rlm.presentation import markdown
from rlm.presentation.jsonable import printable
from rlm.presentation.screen import Screen
from rlm.views.report import blocks


def draw(screen: Screen, block: blocks.Block, indent: int = 0) -> None:
    match block:
        case blocks.Text() if block.is_prose and screen.is_terminal:
            screen.draw(_prose(block.text), indent)
        case blocks.Text():
            screen.say(_figure(block), "bold", indent)
        case blocks.Grid():
            _draw_grid(screen, block, indent)
        case blocks.Fields():
            for name, item in block.fields:
                if isinstance(item, blocks.Text) and not item.is_prose:
                    screen.say(f"{name}: {_figure(item)}", "bold", indent)
                else:
                    screen.say(f"{name}:", "bold", indent)
                    draw(screen, item, indent + 2)


def _figure(block: blocks.Text) -> str:
    return block.text + (block.footer and f" ({block.footer})")


def _prose(text: str) -> Markdown:
    """Markdown for rich to draw. We parse it ourselves, since rich would drop whatever looks like HTML."""
    prose = Markdown("", hyperlinks=False)
    prose.parsed = markdown.tokens_of(printable(text))
    return prose


def _draw_grid(screen: Screen, grid: blocks.Grid, indent: int) -> None:
    """Draw a table. If it is too wide to fit without folding a figure, each cell gets a line of its own."""
    room = screen.width - indent - 3 * (len(grid.columns) - 1)
    if not screen.is_terminal or not grid.rows or sum(grid.least_widths) <= room:
        screen.draw(_table(grid, _widths(grid, room if screen.is_terminal else sys.maxsize)), indent)
        return
    width = max(len(column.name) for column in grid.columns)
    for row in grid.rows:
        lines = (f"{column.name:<{width}}  {text}" for column, text in zip(grid.columns, row, strict=True))
        screen.say("\n".join(lines), indent=indent)
        screen.say("")
    screen.say(grid.footer, "dim", indent)


def _widths(grid: blocks.Grid, room: int) -> list[int]:
    """The width of each column. Left to itself, rich crops the last one of a table that only just fits."""
    texts = (printable("\n".join([column.name, *column.texts])).split("\n") for column in grid.columns)
    widths = [min(max(map(cell_len, lines)), room) for lines in texts]
    while sum(widths) > room and (
        loose := [at for at, width in enumerate(widths) if width > grid.least_widths[at]]
    ):
        widths[max(loose, key=widths.__getitem__)] -= 1
    return widths


def _table(grid: blocks.Grid, widths: list[int]) -> RenderableType:
    table = Table(box=box.SIMPLE_HEAD, show_header=bool(grid.headers), show_edge=False, pad_edge=False)
    for column, numeric, width in zip(grid.columns, grid.numeric, widths, strict=True):
        name = Text(printable(column.name))
        table.add_column(
            name, overflow="fold", justify="right" if numeric else "left", max_width=width or None
        )
    for row in grid.rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return Group(table, Text(printable(grid.footer), "dim")) if grid.footer else table
