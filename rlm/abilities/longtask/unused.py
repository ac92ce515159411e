"""Says so when `horizon=` or `review=` asks for something that the protocol setting rules out."""

from __future__ import annotations

from rlm.abilities.ability import Ability


class Unused(Ability):
    async def start(self) -> None:
        settings = self.run.settings
        for option, given in (
            ("horizon='long'", settings.horizon == "long"),
            ("review=True", settings.review),
        ):
            if given:
                self.run.warn(f"{option} has no effect with protocol={settings.protocol!r}.")
