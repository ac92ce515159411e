"""Skills: the prompt names a few, and `discover` loads one."""

import functools
import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from rlm.abilities.knowledge.skill_folders import Library, Skill, read_library
from rlm.abilities.knowledge.source import SAY_USED, Catalogue, within
from rlm.errors import InputError
from rlm.prompts import prompt
from rlm.store.search import Index
from rlm.support.text import one_line
from rlm.support.threads import in_thread

_LIKELY, _LIKELY_CHARS, _ABOUT_CHARS = 5, 800, 150
_NAMED_PROBLEMS = 20


class Skills(Catalogue):
    kind, most_chars, share = "skill", 9000, 0.25

    @functools.cached_property
    def _library(self) -> Library:
        return read_library(self.run.settings.skills)

    @functools.cached_property
    def _index(self) -> Index:
        return Index({name: skill.description for name, skill in self._library.skills.items()})

    @functools.cached_property
    def _likely(self) -> list[str]:
        names = self._index.search(self.run.task, _LIKELY)
        if len(self._library.skills) <= _LIKELY:
            names = list(dict.fromkeys([*names, *self._library.skills]))
        return within((f"- {self._about(name)}" for name in names), _LIKELY_CHARS)

    async def prepare(self) -> None:
        await in_thread(lambda: self._index)

    async def start(self) -> None:
        problems = self._library.problems
        for problem in problems[:_NAMED_PROBLEMS]:
            self.run.warn(problem)
        if len(problems) > _NAMED_PROBLEMS:
            self.run.warn(f"{len(problems) - _NAMED_PROBLEMS:,} more skills are left out.")

    def section(self) -> str:
        heading = prompt("skills", count=f"{len(self._library.skills):,}")
        return "\n".join([f"{heading} Likely:", *self._likely]) if self._likely else heading

    def briefing(self) -> str:
        return self._text(self.loaded())

    async def discover(self, queries: list[str]) -> dict[str, Any]:
        found: dict[str, str | bytes] = {}
        shown, modules = {}, {}
        for query in queries:
            name, _, file = query.partition("/")
            if file and name in self._library.skills:
                skill, scripts = self._library.skills[name], [file] if file.endswith(".py") else []
                found[query] = content = await in_thread(skill.read, file)
                shown[query] = _file_text(query, content)
            elif match := self._best(query):
                skill, scripts = match, list(match.imports)
                found[skill.name] = shown[skill.name] = await in_thread(_skill_text, skill)
            else:
                continue
            for script in scripts:
                modules[f"{skill.name}/{script}"] = [_module_name(script), _source(skill, script)]
        self.record(shown, queries)
        if shown:
            self.run.prompt.tell(self._text(shown))
        return {"found": found, "modules": modules}

    def _best(self, query: str) -> Skill | None:
        names = [query] if query in self._library.skills else self._index.search(query, 4)
        if not names:
            self.run.prompt.tell(f"No skill matches {query[:100]!r}. Try other words, or go on without one.")
        elif names[1:]:
            others = "".join(f"\n- {self._about(name)}" for name in names[1:])
            self.run.prompt.tell(f"The best match for {query[:100]!r} is {names[0]}. Not loaded:{others}")
        return self._library.skills[names[0]] if names else None

    def _about(self, name: str) -> str:
        description = self.run.prompt.redact(self._library.skills[name].description)
        return f"{name}: {one_line(description, _ABOUT_CHARS)}"

    def _text(self, texts: Mapping[str, str]) -> str:
        listed = self.fitted(texts, "discover(skills=[id])[id] is the whole text", "\n\n")
        return listed and f"Loaded skills. {SAY_USED}\n\n{listed}"


def _skill_text(skill: Skill) -> str:
    lines = [f"Skill [{skill.name}]", skill.body or skill.description]
    if skill.imports:
        lines.append(f"Imported in the kernel: {', '.join(map(_module_name, skill.imports))}.")
    if files := [file for file in skill.files() if file not in skill.imports]:
        more = f" and {len(files) - 20:,} more" if len(files) > 20 else ""
        lines.append(
            f'discover(skills=["{skill.name}/FILE"]) loads its files: {", ".join(files[:20])}{more}.'
        )
    return "\n".join(lines)


def _file_text(key: str, content: str | bytes) -> str:
    if isinstance(content, bytes):
        return f"File [{key}] is not text. discover() returned its {len(content):,} bytes under that key."
    imported = f", imported in the kernel as `{_module_name(key)}`" if key.endswith(".py") else ""
    return f"File [{key}]{imported}\n{content}"


def _source(skill: Skill, script: str) -> str:
    if isinstance(source := skill.read(script), bytes):
        raise InputError(f"{skill.name}/{script} is not UTF-8 text.")
    return source


def _module_name(file: str) -> str:
    return re.sub(r"\W|^(?=\d)", "_", PurePosixPath(file).stem)
