"""Reads a folder of tables as releases up to `READING` 2 did, for their stored sessions."""

from collections.abc import Sequence

from contextfields.readers.folders.dataset import Dataset
from contextfields.readers.folders.members import Member


class ReleasedKeys(Dataset):
    """A dataset in which a workbook's first sheet has the bare name of its file as its key."""

    def _new_key(self, group: Sequence[Member]) -> str:
        return self._keys.new([member.file for member in group], group[0].sheet)


class ReleasedJoining(ReleasedKeys):
    """A dataset that also joins like tables, whatever their names and units."""

    def _is_one_table(self) -> bool:
        return self._are_all_alike()

    def _unit_groups(self, members: list[Member]) -> dict[str, list[Member]]:
        return {"": members}
