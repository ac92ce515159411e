"""Steps that a model writes, one for each prompt."""

from collections.abc import Sequence

from rlm.abilities.ability import Stop, briefing_of
from rlm.context.checkpoints import Writer
from rlm.context.sizes import bound
from rlm.engine.model_calls import ModelCall
from rlm.engine.run import Run
from rlm.errors import InputError
from rlm.models.protocol import Completion, ContextOverflow, Message
from rlm.views import session_state

_OVERFLOW_RETRIES = 5


class ModelSteps:
    """Builds the prompt and calls the model. If the provider finds the prompt too long, it is cut shorter."""

    uses_model = True

    async def next_step(self, run: Run) -> None:
        run.budget.require_step()
        run.budget.require("tokens", "dollars", "seconds")
        model, sub_model = await run.resources.open_model(run.settings.model), await run.sub_model.open()
        builder, step = run.resources.prompt, session_state.next_step(run.journal)
        assert builder

        async def summarise(messages: Sequence[Message]) -> Completion:
            return await ModelCall(run, run.budget, sub_model, "summary", None).make(messages)

        own_bound = bound(sub_model.info, run.settings.context_policy.budget_chars)
        writer = Writer(
            summarise, sub_model.ruler, builder.bound if sub_model.chat is model.chat else own_bound
        )
        refused: list[Message] = []
        for retries_left in reversed(range(_OVERFLOW_RETRIES)):
            try:
                messages = await builder.build(run.prompt.system(), lambda: briefing_of(run), writer)
                if messages != refused:
                    await ModelCall(run, run.budget, model, "actor", step).make(messages)
                    return
            except InputError as error:
                raise Stop("failed", str(error)) from error
            except ContextOverflow as error:
                refused, overflow = messages, error
            if not retries_left:
                raise overflow
            builder.tighten(run.prompt.system())
