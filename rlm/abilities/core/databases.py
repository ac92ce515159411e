"""Runs the kernel's queries on live databases. Each result is journalled, like any host call's."""

from collections.abc import Mapping
from typing import Any

from rlm.abilities.ability import Ability, Function
from rlm.abilities.handle import RunHandle
from rlm.databases.registry import Registry
from rlm.support.threads import in_thread
from rlm_kernels.errors import HostCallError


class Databases(Ability):
    """Answers the kernel's queries. No other ability is given the databases, and so their passwords."""

    def __init__(self, run: RunHandle, databases: Registry) -> None:
        super().__init__(run)
        self._databases = databases

    def functions(self) -> Mapping[str, Function]:
        return {"_query": Function(self.query)}

    async def query(self, name: str, text: str) -> Any:
        if (database := self._databases.get(str(name))) is None:
            raise HostCallError(f"This session has no database {name!r}.")
        from rlm.databases import guard, reading

        query = reading.Query(database, guard.checked(text, database._parsed().get_backend_name()))
        try:
            return await in_thread(query.run)
        finally:
            query.stop()  # The step may have been interrupted.
