"""Takes corrections and new material from the session's inbox."""

import functools
from collections.abc import Iterable

from rlm import events as e
from rlm.abilities.ability import Ability, Verdict
from rlm.errors import InputError
from rlm.store.inbox import Inbox, Message
from rlm.support.text import one_line


def instruction(text: str, inputs: Iterable[str]) -> str:
    names = ", ".join(f"`{name}`" for name in inputs)
    return f"{text} (New in the kernel: {names}.)" if names else text


class Steering(Ability):
    @functools.cached_property
    def _inbox(self) -> Inbox:
        return Inbox(self.run.journal.folder)

    async def start(self) -> None:
        await self.before_step()

    async def before_step(self) -> None:
        for name in self._inbox.names():
            if all(steered.message != name for steered in self.run.journal.of(e.Steered)):
                await self._take(name)
            self._inbox.remove(name)

    async def judge(self, answer: e.Answered) -> Verdict:
        await self.before_step()
        if any(told.by_user and told.seq > answer.seq for told in self.run.of(e.Told)):
            return Verdict(
                refusal="Your answer came before the user's addition. Allow for it; call final again."
            )
        return Verdict()

    async def finish(self, status: e.Status) -> None:
        if status in ("completed", "uncertain") and self._inbox.names():
            self.run.warn("A steering message came too late for this answer. The session's next run gets it.")

    async def _take(self, name: str) -> None:
        run, message = self.run, Message("", {})
        try:
            message = self._inbox.read(name)
            await run.prompt.instruct(instruction(message.text, message.inputs), message.inputs)
        except InputError as error:
            run.warn(f"The steering message {one_line(message.text, 60)!r} was refused: {error}")
        run.journal.append(
            e.Steered(message=name, text=message.text, inputs=tuple(message.inputs)), durable=True
        )
