"""Events of maps, memory, skills, tool discovery and tuning."""

from typing import Any, Literal

from rlm.events.base import Event

KnowledgeKind = Literal["skill", "tool", "memory", "map", "playbook"]


class KnowledgeLoaded(Event):
    """Knowledge was put before the model."""

    kind: KnowledgeKind
    texts: dict[str, str]
    """The text of each item, by its id. It is empty where a search found nothing."""
    queries: tuple[str, ...] = ()
    step: int | None = None


class KnowledgeUsed(Event):
    """The model says that it relied on this. Nothing checks the claim."""

    kind: KnowledgeKind
    id: str
    why: str
    step: int | None = None


class Remembered(Event):
    id: str
    fact: str
    origin: str


class NotesUpdated(Event):
    """A context map or a playbook was rewritten. Each tuple holds the texts of items."""

    kind: KnowledgeKind
    path: str
    added: tuple[str, ...] = ()
    stale: tuple[str, ...] = ()
    """The items that were dropped because their data has changed."""
    wrong: tuple[str, ...] = ()
    evicted: tuple[str, ...] = ()


class ToolRehearsed(Event):
    """During `evaluate` or `optimize`, an external action was recorded instead of made."""

    name: str
    arguments: Any = None
    step: int | None = None


class QuestionRehearsed(Event):
    """During `evaluate` or `optimize`, `ask_user` was answered from the task."""

    question: str
    answer: str
    step: int | None = None
