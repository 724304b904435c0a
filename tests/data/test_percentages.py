"""Percentages in prediction and test data are converted to the scale of the fitted data."""

import zipfile

import openpyxl
import pytest

from reportgen.analysis.inputs.loading import read_inputs
from reportgen.config.loading import make_config
from tests.data.reading import get_values

POINTS = [4.1, 7, 0.5, 12]
FRACTIONS = [0.041, 0.07, 0.005, 0.12]
RESPONSES = [3.5, 9.25, 1.75, 20.5]


def write_csv(directory, template, units_row=""):
    rows = (f"{y},{template.format(x)}\n" for y, x in zip(RESPONSES, POINTS, strict=True))
    path = directory / "data.csv"
    path.write_text(f"y,x\n{units_row}{''.join(rows)}")
    return path


def write_xlsx(directory, values, number_format):
    workbook = openpyxl.Workbook()
    workbook.active.append(["y", "x"])
    for row in zip(RESPONSES, values, strict=True):
        workbook.active.append(row)
    for cell in workbook.active["B"][1:]:
        cell.number_format = number_format
    workbook.save(directory / "data.xlsx")
    return directory / "data.xlsx"


def write_ods(directory):
    number = '<table:table-cell office:value-type="{}" office:value="{}"/>'
    text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = [text.format("y") + text.format("x")] + [
        number.format("float", y) + number.format("percentage", x)
        for y, x in zip(RESPONSES, FRACTIONS, strict=True)
    ]
    indent = '<table:table-cell table:number-columns-repeated="2"/>'
    body = "".join(f"<table:table-row>{indent}{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(directory / "data.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="Rates">{body}</table:table>')
    return directory / "data.ods"


# Each source's writer, and the values that it has when it is the fitted data.
SOURCES = {
    "text": (lambda directory: write_csv(directory, "{}%"), POINTS),
    "header unit": (lambda directory: write_csv(directory, "{}", "(kg),(%)\n"), POINTS),
    "built-in format": (lambda directory: write_xlsx(directory, FRACTIONS, "0%"), FRACTIONS),
    "custom format": (lambda directory: write_xlsx(directory, FRACTIONS, "0.0 %"), FRACTIONS),
    "ods": (write_ods, FRACTIONS),
}


def load_inputs(path, **settings):
    return read_inputs(make_config({"data": {"path": path}, "formula": "y ~ x", **settings}))


@pytest.mark.parametrize("fitted_source", SOURCES)
@pytest.mark.parametrize("new_source", SOURCES)
def test_new_percentages_take_the_fitted_scale(tmp_path, fitted_source, new_source):
    (write_fitted, expected), (write_new, _) = SOURCES[fitted_source], SOURCES[new_source]
    (tmp_path / "new").mkdir()
    new_data = {"path": write_new(tmp_path / "new")}
    inputs = load_inputs(write_fitted(tmp_path), predict=new_data, validate={"data": new_data})
    for dataset in (inputs.dataset, inputs.new_rows, inputs.test_rows):
        assert get_values(dataset.columns["x"]) == expected


@pytest.mark.parametrize("number_format", ["General", '0.0"%"', r"0.0\%"])
def test_cells_without_a_percentage_format_are_not_converted(tmp_path, number_format):
    new_data = {"path": write_xlsx(tmp_path, POINTS, number_format)}
    inputs = load_inputs(write_csv(tmp_path, "{}%"), predict=new_data)
    assert get_values(inputs.new_rows.columns["x"]) == POINTS


@pytest.mark.parametrize("cell", ["4.1%", 0.041])
def test_inline_rows_take_the_scale_of_a_fitted_workbook(tmp_path, cell):
    inputs = load_inputs(write_xlsx(tmp_path, FRACTIONS, "0.0%"), predict=[{"x": cell}])
    assert get_values(inputs.new_rows.columns["x"]) == [0.041]
