"""`rlm ask ID --take-over`: a model finishes the task of a rerun whose steps failed on the new data."""

from collections.abc import Mapping
from typing import Any

from rlm import events as e
from rlm.errors import InputError
from rlm.options.inputs import Inputs
from rlm.options.settings import Settings
from rlm.schema.contracts import SchemaContract
from rlm.sessions.asking import open_for_questions
from rlm.sessions.interrupting import keeping_kernel
from rlm.store.folder import SessionFolder
from rlm.store.journal import Events
from rlm.views.result import Result

_TASK = "Go on. The steps above were replayed on new data, and gave no answer. The task is:\n"


async def take_over(
    settings: Settings, session_id: str, inputs: Inputs, options: Mapping[str, Any]
) -> Result:
    """Asks the rerun's own question, with its output type and deliverables unless `options` has others."""
    folder = SessionFolder.find(session_id)
    rerun = _unanswered_rerun(folder.read())
    schema = rerun.output_schema and SchemaContract(rerun.output_schema)
    own = {"output": settings.output or schema, "deliverables": rerun.settings["deliverables"]}
    options = {**options, **{name: value for name, value in own.items() if not options.get(name)}}
    async with (await open_for_questions(settings, folder.id, **options)).using() as session:
        return await keeping_kernel(session, session.ask(_TASK + rerun.task, inputs))


def _unanswered_rerun(events: Events) -> e.RunStarted:
    started, finished = events.last(e.RunStarted), events.last(e.RunFinished, events.run)
    if not (started and finished and finished.answer is None and events.of(e.Replayed, events.run)):
        raise InputError(
            f"--take-over is for a rerun that gave no answer, and the latest run of {events.session_id} is "
            "not one. Ask a question, or continue an unfinished run with `rlm resume`."
        )
    return started
