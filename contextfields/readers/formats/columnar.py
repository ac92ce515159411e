"""The formats Parquet and Arrow, whose columns have types already. `columnar_tables.py` reads them."""

from contextfields.loaded import Loaded
from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.readers.content import Content
from contextfields.readers.format import Format


class Columnar(Format):
    def read(self, content: Content, options: Table, notes: Notes, *, as_table: bool) -> Loaded:
        from contextfields.readers.formats.columnar_tables import read_columnar
        from contextfields.readers.tables.building import checked

        return checked(read_columnar([content], {}, options, notes), options, notes)


class Parquet(Columnar):
    name = "Parquet"
    suffixes = (".parquet", ".pq")
    signature = rb"PAR1\x15"


class Arrow(Columnar):
    name = "Arrow"
    suffixes = (".arrow", ".feather", ".ipc")
    signature = rb"ARROW1\0\0|\xff{4}"
