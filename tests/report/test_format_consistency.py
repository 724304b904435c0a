"""All output formats contain the same numbers, and external programs can open them."""

import json
import re
import shutil

import docx
import openpyxl
import pandas as pd
import pytest
from pypdf import PdfReader

import reportgen
from tests.render.editable_fixtures import convert_with_libreoffice, read_page_texts, run_tex
from tests.support import CONFIGS

SUFFIXES = ("pdf", "html", "json", "docx", "xlsx", "tex", "md", "csv")
TEXTBOOK_VALUES = ["19.39", "4.15", "3.17736", "322.279", "3611.17", "686.37", "879.02", "170.918"]


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("formats")
    reportgen.run(
        CONFIGS / "forest.yaml", output=[output_directory / f"r.{suffix}" for suffix in SUFFIXES]
    )
    return output_directory


def extract_numbers(text):
    return re.findall(r"\d+\.\d+", text)


def test_all_formats_contain_the_same_numbers(output_directory):
    tables = docx.Document(output_directory / "r.docx").tables
    docx_numbers = extract_numbers(
        " ".join(c.text for t in tables for row in t.rows for c in row.cells)
    )
    assert set(TEXTBOOK_VALUES) <= set(docx_numbers)
    html = (output_directory / "r.html").read_text("utf-8")
    html_numbers = extract_numbers(
        re.sub("<[^>]+>", " ", " ".join(re.findall("<table>.*?</table>", html, re.S)))
    )
    lines = (output_directory / "r.md").read_text("utf-8").splitlines()
    assert (
        html_numbers
        == docx_numbers
        == extract_numbers(" ".join(line for line in lines if line.startswith("|")))
    )
    tex = " ".join(path.read_text("utf-8") for path in output_directory.glob("r-tex/*.tex"))
    pdf = " ".join(page.extract_text() for page in PdfReader(output_directory / "r.pdf").pages)
    assert set(docx_numbers) <= set(extract_numbers(tex)) & set(extract_numbers(pdf))

    model = json.loads((output_directory / "r.json").read_bytes())["model"]
    unrounded = [model["summary"]["press"], *(row["seq_ss"] for row in model["anova"]["terms"])]
    unrounded += [row[key] for row in model["coefficients"] for key in ("estimate", "p_value")]
    workbook = openpyxl.load_workbook(output_directory / "r.xlsx")
    cells = [v for sheet in workbook for row in sheet.values for v in row if isinstance(v, float)]
    for value in unrounded:
        assert any(cell == pytest.approx(value, rel=1e-15, abs=0) for cell in cells)
    rows = pd.read_csv(output_directory / "r.csv")
    assert ((rows["residual"] / (1 - rows["leverage"])) ** 2).sum() == pytest.approx(unrounded[0])
    assert rows.query("flags == 'R'")["row"].tolist() == [7]


@pytest.mark.slow
def test_latex_output_compiles(output_directory, tmp_path):
    shutil.copytree(output_directory / "r-tex", tmp_path / "r-tex")
    shutil.copy(output_directory / "r.tex", tmp_path)
    log = run_tex("pdflatex", tmp_path / "r.tex")
    assert "Overfull \\hbox" not in log
    assert "322.279" in "".join(read_page_texts(tmp_path / "r.pdf"))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["r.docx", "r.xlsx"])
def test_libreoffice_converts_office_output_to_pdf(output_directory, tmp_path, name):
    shutil.copy(output_directory / name, tmp_path)
    convert_with_libreoffice(tmp_path / name, "pdf")
    assert "322.279" in "".join(page.extract_text() for page in PdfReader(tmp_path / "r.pdf").pages)
