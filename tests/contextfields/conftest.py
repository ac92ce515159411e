from pathlib import Path

import pytest

from contextfields import Table, load
from contextfields.provenance import row_sources


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("CONTEXTFIELDS_CACHE", str(tmp_path_factory.getbasetemp() / "copies"))
    monkeypatch.setattr(row_sources, "_tracked", {})


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write):
    def read(content, name="table.csv", **options):
        path = write(content, name)
        return load(Table(path, **options) if options else path)

    return read


@pytest.fixture
def column(read):
    """Load values as one column of a file. Gives the values, with None for null, and the load."""

    def column(*cells, name="value", **options):
        loaded = read(
            f"row,{name}\n" + "".join(f'r{n},"{cell}"\n' for n, cell in enumerate(cells)), **options
        )
        values = loaded.value[name]
        return values.astype(object).where(values.notna(), None).tolist(), loaded

    return column


@pytest.fixture
def small_blocks(monkeypatch):
    """So that a small file crosses many block boundaries."""
    monkeypatch.setattr("contextfields.readers.content.HEAD_BYTES", 1000)
    monkeypatch.setattr("contextfields.readers.content.BLOCK_BYTES", 3001)


@pytest.fixture
def public():
    path = Path(__file__).parents[3] / "shared" / "data"
    if not path.is_dir():
        pytest.skip("the public test files are not beside the checkout")
    return path
