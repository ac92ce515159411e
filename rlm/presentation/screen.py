"""Text and code in a terminal, where data must not be taken for markup or control codes."""

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.syntax import Syntax
from rich.text import Text

from rlm.presentation.jsonable import printable

_COLOURS = {"completed": "green", "passed": "green", "receipted": "green", "failed": "red"}
_COLOURS |= {"running": "cyan", "waiting": "cyan"}


def colour_of(state: str) -> str:
    return _COLOURS.get(state, "yellow")


class Screen(Console):
    def say(self, text: str, style: str = "", indent: int = 0, margin: str = "") -> None:
        lines = (" " * indent + margin + line for line in printable(text).split("\n"))
        self.print(Text("\n".join(lines), style), soft_wrap=True)

    def quote(self, text: str, style: str = "dim") -> None:
        if text:
            self.say(text, style, 2, "│ ")

    def code(self, code: str) -> None:
        if self.is_terminal:
            text = printable(code)
            self.draw(
                Syntax(text, "python", theme="ansi_dark", background_color="default", word_wrap=True), 2
            )
        else:
            self.say(code, indent=2)

    def draw(self, content: RenderableType, indent: int) -> None:
        """Print indented. In a file or a pipe nothing is folded, since they have no edge."""
        if not self.is_terminal:
            self.width = 10_000
        self.print(Padding(content, (0, 0, 0, indent), expand=False))
