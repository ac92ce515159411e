"""`llm_query` and `llm_map`. The type asked for lives in the kernel, so replies are validated here."""

import json
import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from pydantic import TypeAdapter, ValidationError

from rlm.models.replies import unfenced
from rlm_kernels.errors import HostCallError
from rlm_kernels.guest import host
from rlm_kernels.guest.failed import Failed


def llm_query(prompt: str, output: Any = None) -> Any:
    (answer,) = _ask("llm_query", [prompt], output)
    if isinstance(answer, Failed):
        # The step may catch the error and go on.
        host.call("_sub_calls_failed", "An llm_query failed", "llm_query", [prompt + _demand(output)])
        raise HostCallError(f"llm_query failed: {answer.args[0]}")
    return answer


def llm_map(prompts: Iterable[str], output: Any = None) -> list[Any]:
    if isinstance(prompts, str):
        raise TypeError("llm_map takes a list of prompts. For one prompt, use llm_query.")
    if hasattr(prompts, "columns") or isinstance(prompts, Mapping):
        raise TypeError("llm_map takes a list of prompts. Make one prompt from each row or item first.")
    answers = _ask("llm_map", prompts := list(prompts), output)
    if failed := [at for at, answer in enumerate(answers) if isinstance(answer, Failed)]:
        where = ", ".join(map(str, failed[:10])) + (", …" if len(failed) > 10 else "")
        notice = f"{len(failed):,} of {len(answers):,} llm_map items failed, at positions {where}"
        print(f"{notice}. Each is an Exception in the list. The first: {answers[failed[0]].args[0]}")
        demand = _demand(output)
        host.call("_sub_calls_failed", notice, "llm_map", [prompts[at] + demand for at in failed])
    return answers


def _ask(name: str, prompts: list[Any], output: Any) -> list[Any]:
    for at, prompt in enumerate(prompts):
        if not isinstance(prompt, str):
            raise TypeError(f"{name} takes text, but prompt {at} is a {type(prompt).__name__}.")
    if not (demand := _demand(output)):
        return _send(name, prompts)
    adapter: TypeAdapter[Any] = TypeAdapter(output)
    replies = _send(name, [prompt + demand for prompt in prompts])
    answers = [_parse(reply, adapter) for reply in replies]
    if unfit := [
        at for at, reply in enumerate(replies) if isinstance(reply, str) and isinstance(answers[at], Failed)
    ]:
        again = [f"{prompts[at]}{demand}\nAn earlier attempt failed: {answers[at].args[0]}" for at in unfit]
        try:
            for at, reply in zip(unfit, _send(name, again, optional=True), strict=True):
                answers[at] = _parse(reply, adapter)
        except HostCallError as error:
            print(f"{len(unfit):,} replies of the wrong type were not asked for again: {error}")
    return answers


def _demand(output: Any) -> str:
    """What is added to a prompt to ask for this type."""
    if output is None or output is str:
        return ""
    schema = json.dumps(TypeAdapter(output).json_schema())
    return f"\n\nReply with only a JSON value that fits this schema: {schema}"


def _send(name: str, prompts: list[str], *, optional: bool = False) -> list[Any]:
    replies = host.call(name, prompts, optional)
    return [reply if isinstance(reply, str) else Failed(reply["error"]) for reply in replies]


def _parse(reply: str | Failed, adapter: TypeAdapter[Any]) -> Any:
    if isinstance(reply, Failed):
        return reply
    text = unfenced(reply)
    try:
        data = json.loads(text, parse_float=_number)
    except ValueError:
        data = text  # A label often comes without its quotes.
    try:
        answer = adapter.validate_python(data)
    except ValidationError as error:
        return Failed(f"the reply {text[:100]!r} does not fit the type: {error.errors()[0]['msg']}")
    is_no_number = isinstance(answer, float) and not math.isfinite(answer)  # pandas would sum past a NaN.
    if is_no_number or (isinstance(data, bool) and not isinstance(answer, bool)):
        return Failed(f"the reply {text!r} does not fit the type")
    return answer


def _number(text: str) -> float | Decimal:
    """A float, unless that would lose a digit which `output=Decimal` asks for."""
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else Decimal(text)
