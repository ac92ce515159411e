"""Text files that people edit: their encodings, YAML and front matter."""

import re
from pathlib import Path
from typing import Any

import yaml

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """Refuses a repeated key.

        PyYAML keeps the last of two equal keys, and a rewrite would then lose the first.
        """
        keys = [key.value for key, _ in node.value]
        for at, (key, _) in enumerate(node.value):
            if key.value in keys[:at]:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, style="|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def read_text(path: Path) -> str:
    """Reads UTF-8 or UTF-16, with any line ends. Raises `ValueError` or `OSError`."""
    with path.open("rb") as file:
        wide = file.read(2) in (b"\xff\xfe", b"\xfe\xff")
    return path.read_text("utf-16" if wide else "utf-8-sig")


def parse_yaml(text: str, first_line: int = 1) -> Any:
    """Parses YAML, or raises a `ValueError` that names the line."""
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + first_line}: " if error.problem_mark else ""
        raise ValueError(f"{line}{error.problem}") from None
    except yaml.YAMLError as error:
        raise ValueError(str(error).splitlines()[0]) from None


def comments_in(text: str) -> list[str]:
    """The comments of valid YAML, in order.

    They are what lies between its tokens, or after a block's `|` or `>`.
    """
    outside, end = [], 0
    for token in yaml.scan(text):
        start = token.start_mark.index
        outside.append(text[end:start])
        if getattr(token, "style", None) in ("|", ">"):
            outside.append(text[start : token.end_mark.index].partition("\n")[0])
        end = max(end, token.end_mark.index)
    return re.findall(r"#.*", "\n".join(outside))


def as_yaml(data: object) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)


def split_front_matter(text: str) -> tuple[str | None, str]:
    """The YAML between two `---` lines at the top, if there is any, and the rest."""
    match = _FRONT_MATTER.match(text)
    return (match[1], text[match.end() :]) if match else (None, text)
