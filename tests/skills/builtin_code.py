import runpy
from types import SimpleNamespace

from rlm.abilities.knowledge.skill_folders import read_library

LIBRARY = read_library(["builtin"])


def code_of(name):
    """A shipped skill's script, as its module."""
    skill = LIBRARY.skills[name]
    return SimpleNamespace(**runpy.run_path(str(skill.folder / skill.imports[0])))
