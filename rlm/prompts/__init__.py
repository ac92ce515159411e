"""The text that models read, one file each."""

import functools
from importlib import resources
from string import Template


def prompt(name: str, /, **values: object) -> str:
    return _template(name).substitute(values)


@functools.cache
def _template(name: str) -> Template:
    return Template(resources.files(__name__).joinpath(f"{name}.txt").read_text("utf-8").strip())
