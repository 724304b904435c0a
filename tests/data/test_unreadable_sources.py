"""Sources whose stored bytes are not their current values are rejected."""

import io
import re
import zipfile

import openpyxl
import pandas as pd
import pytest

from reportgen.errors import ReportError
from tests.data.reading import get_contents, read_path

LOG_FILES = {
    "Delta Lake": "_delta_log/00000000000000000000.json",
    "Iceberg": "metadata/00001-a.metadata.json",
    "Hudi": ".hoodie/hoodie.properties",
}


@pytest.mark.parametrize("format_name", LOG_FILES)
def test_versioned_table_is_rejected(tmp_path, format_name):
    log, part = tmp_path / "t" / LOG_FILES[format_name], tmp_path / "t/data/a.parquet"
    for path in (log, part):
        path.parent.mkdir(parents=True)
    log.write_text("{}")
    pd.DataFrame({"x": [1.0, 2.0]}).to_parquet(part)
    for name in (".", "t", "t/data", "t/**/*.parquet"):
        with pytest.raises(ReportError, match=format_name):
            read_path(tmp_path / name)
    assert get_contents(read_path(part)) == {"x": [1, 2]}


def test_directory_named_metadata_is_not_an_iceberg_log(tmp_path):
    (tmp_path / "metadata").mkdir()
    (tmp_path / "metadata/codebook.json").write_text("{}")
    pd.DataFrame({"x": [1.0, 2.0]}).to_parquet(tmp_path / "a.parquet")
    assert get_contents(read_path(tmp_path)) == {"x": [1, 2]}


def build_prefixed_workbook(formula_cell):
    """Return a workbook whose sheet has the prefix x:, and `formula_cell` as the XML of B3."""
    book, original, prefixed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in (["x", "y"], [1, 5], [2, 0], [3, 4], [4, 8]):
        book.active.append(row)
    book.save(original)
    with zipfile.ZipFile(original) as source, zipfile.ZipFile(prefixed, "w") as target:
        for name in source.namelist():
            xml = source.read(name).decode()
            if name.endswith("sheet1.xml"):
                xml = re.sub(r'<c r="B3".*?</c>', formula_cell, xml)
                xml = re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x=")
            target.writestr(name, xml)
    return prefixed.getvalue()


@pytest.mark.parametrize(
    "cell",
    [
        '<c r="B3"><f>A3*3</f></c>',
        '<c r="B3"><f>A3*3</f><v/></c>',
        '<c r="B3" t="str"><f>A3*3</f></c>',
    ],
)
def test_uncalculated_formula_with_namespace_prefix_is_rejected(read_content, cell):
    with pytest.raises(ReportError, match="formula"):
        read_content(build_prefixed_workbook(cell), name="data.xlsx")


@pytest.mark.parametrize(
    ("cell", "expected"),
    [('<c r="B3"><f>A3*3</f><v>6</v></c>', 6), ('<c r="B3" t="str"><f>""</f><v/></c>', None)],
)
def test_calculated_formula_with_namespace_prefix_is_read(read_content, cell, expected):
    dataset = read_content(build_prefixed_workbook(cell), name="data.xlsx")
    assert get_contents(dataset)["y"] == [5, expected, 4, 8]
