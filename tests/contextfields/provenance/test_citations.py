"""A row's location, from the reader to the citation that a kernel sends."""

import io
import pickle
import random

import numpy as np
import pandas as pd
import pdfplumber
import pytest
from pydantic import ValidationError

from contextfields import source
from contextfields.locations import Location, Locations
from contextfields.provenance import runs
from contextfields.provenance.citing import locate
from contextfields.values import portable
from rlm_kernels.reports import ValueReport
from tests.documents import NAMES, payments, pdf_of_tables


@pytest.mark.parametrize("rules", ["GRID", None])
def test_a_pdf_rows_box_holds_its_text_and_no_other_rows(read, rules):
    rows = [["13/03/2025", "Acme\nFoods", "007", "5.50"], *payments(60)]
    data = pdf_of_tables([NAMES, *rows], rules=rules)
    loaded = portable.unpack("t", pickle.loads(pickle.dumps(portable.pack(read(data, "a.pdf", sheet=0)))))
    (origin,) = loaded.origins[None]
    with pdfplumber.open(io.BytesIO(data)) as pdf:
        for at in (0, 1, 60):
            location = origin.of_run(at, at + 1)
            printed = pdf.pages[location.page - 1].crop(location.box).extract_text()
            assert sorted(printed.split()) == sorted(" ".join(rows[at]).split())
    assert location.page == 2
    assert list(source(loaded.value.tail(1))) == ["file", "sheet", "line", "page"]


def test_a_run_of_rows_ends_with_its_page():
    boxes = np.array([[10.0, top, 90 + top, top + 5] for top in (0, 10, 0, 10)])
    rows = Locations("a.pdf", "table_0", np.array([2, 3, 4, 5]), np.array([1, 1, 2, 2]), boxes)
    assert runs.citation_of(rows, np.array([True, True, True, False])).locations == (
        Location("a.pdf", "table_0", 2, 3, page=1, box=(10, 0, 100, 15)),
        Location("a.pdf", "table_0", 4, page=2, box=(10, 0, 90, 5)),
    )


@pytest.mark.parametrize("lines", [range(2, 302), np.arange(2, 302)])
def test_the_rows_past_the_last_listed_run_are_counted(lines):
    citation = runs.citation_of(Locations("a.csv", None, lines), np.arange(300) % 3 < 2)
    assert (citation.count, len(citation.locations), citation.unlisted) == (200, 50, 100)
    assert citation.locations[1] == Location("a.csv", None, 5, 6)


@pytest.mark.parametrize("seed", range(10))
def test_each_row_of_a_result_cites_its_own_lines_and_counts_the_rest(seed, monkeypatch):
    monkeypatch.setattr(runs, "MOST_RUNS", 3)
    monkeypatch.setattr(runs, "MOST_FILES", 2)
    origins = [
        Locations("a.csv", None, range(1, 21)),
        Locations("b.xlsx", "May", np.arange(1, 21)),
        Locations("c.pdf", "table_0", np.arange(1, 21), np.arange(20) // 5 + 1, np.ones((20, 4))),
    ]
    pick = random.Random(seed)
    behind = [pick.choices(range(60), k=pick.choice([1, 4, 40])) for _ in range(8)]
    rows = pd.Index([row for row, positions in enumerate(behind) for _ in positions])
    sent = vars(runs.row_citations(locate(origins, np.concatenate(behind), rows)))
    stored = ValueReport(to="final", row_citations={"": sent}).model_dump_json()
    cited = ValueReport.model_validate_json(stored).row_citations[""]
    for positions, row in zip(behind, cited, strict=True):
        files = list(dict.fromkeys(position // 20 for position in positions))
        assert row.more_files == len(files[2:])
        for file, citation in zip(files[:2], row.citations, strict=True):
            lines = sorted({position % 20 + 1 for position in positions if position // 20 == file})
            listed = [(line, run.file, run.page) for run in citation.locations for line in run.lines]
            wanted = [(line, origins[file].file, (line + 4) // 5 if file == 2 else None) for line in lines]
            assert listed == wanted[: len(listed)] and citation.count == len(lines)
            assert not citation.unlisted or len(citation.locations) == 3
            assert all(bool(run.box) == (file == 2) for run in citation.locations)


@pytest.mark.parametrize("fault", [{"lines": [1, 2]}, {"file_numbers": [1]}, {"pages": [1, 2]}])
def test_columns_that_do_not_fit_together_are_refused(fault):
    sound = {"files": [["a", None]], "rows": [0], "file_numbers": [0], "counts": [1], "lines": [1]}
    assert ValueReport(to="final", row_citations={"": sound | {"last_lines": [1]}})
    with pytest.raises(ValidationError):
        ValueReport(to="final", row_citations={"": sound | {"last_lines": [1]} | fault})
