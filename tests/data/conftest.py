import pytest

from reportgen.data.dataset import ColumnSpec
from tests.data.reading import read_path


@pytest.fixture
def cached_total_search():
    """Override the fixture in tests/conftest.py, because the search itself is under test here."""


@pytest.fixture
def read_content(tmp_path):
    """A function that saves text or bytes as a file and reads every column."""

    def read_content(content, specs=None, name="data.csv", **settings):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_path(path, specs, **settings)

    return read_content


@pytest.fixture
def read_column(read_content):
    """A function that reads `cells` as the column "x" of a tab-separated file."""

    def read_column(cells, kind=None, levels=(), **settings):
        lines = ["n\tx", *(f"{row + 100}\t{cell}" for row, cell in enumerate(cells))]
        dataset = read_content("\n".join(lines), {"x": ColumnSpec(kind, levels)}, **settings)
        return dataset.columns["x"]

    return read_column
