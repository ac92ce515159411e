"""Reads the traces that earlier releases stored in snapshots."""

from collections.abc import Iterator, Mapping
from typing import Any

Record = tuple[str, dict[str, Any]]


def upgraded(stored: Mapping[str, Any]) -> Iterator[Record]:
    """The records in today's format. Format 1 had only words for a concern and for a repeat's cause."""
    operations: dict[int, dict[str, Any]] = {}
    for kind, fields in stored["records"]:
        if stored["format"] == 1 and kind == "operation":
            operations[fields["number"]] = fields
        elif stored["format"] == 1 and kind == "side":
            fields = {**fields, "cause": _finding("repeats", fields["cause"], "")}
        elif stored["format"] == 1 and kind == "concern":
            subject, words = _split(fields["text"], operations[fields["operation"]["number"]])
            fields = {**fields, "finding": _finding(fields["kind"], words, subject)}
        yield kind, fields


def _split(sentence: str, operation: dict[str, Any]) -> tuple[str | None, str]:
    """The subject and the words of a `Finding` that gives this sentence."""
    subject, has_step, words = sentence.partition(f" in step {operation['step']} ")
    if not has_step:
        return None, sentence
    return "" if subject == f"the {operation['name']}" else subject, words


def _finding(kind: str, words: str, subject: str | None) -> dict[str, Any]:
    return {"finding": {"problem": "", "kind": kind, "words": words, "subject": subject}}
