"""Synthetic reports for the writers' tests, and wrappers for TeX and LibreOffice."""

import shutil
import subprocess
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

import numpy as np
import pdfplumber
import pytest
from hypothesis import strategies as st

from reportgen import render as writers
from reportgen.document.plots import Axis, Figure, Panel, Points
from reportgen.document.report import Bullets, Equation, Heading, Notice, Paragraph, Report, Section
from reportgen.document.tables import Cell, Column, Table
from reportgen.document.text import format_markup
from reportgen.formatting import NumberStyle
from reportgen.render.table_layout import split_table

ZIP_TIME = (2024, 3, 5, 6, 7, 8)
CREATED = datetime(*ZIP_TIME, tzinfo=UTC)
APA = NumberStyle(apa=True)
LABELS = [
    "=1+1",
    "{=1+1}",
    "<b>",
    r"\input{x}",
    "50% & $x_1$",
    "a|b",
    "[x](y)",
    "--",
    "[3pt]",
    "*a*",
    "#1 ^^41 ~",
    '"q" `t`',
    "1. &amp;",
    "http://a.b",
]
# Occurrences of the first label in `build_label_report`. The others lack the 4 in the title block.
LABEL_OCCURRENCES = 20
MARKUP_TEXT = st.lists(
    st.sampled_from([*"\\`*_[]()<>|~$#@&:!-+=.%^{}'\"1a é", "www.", "&lt;", "<b>", "]]>", "^^M"]),
    max_size=10,
).map("".join)
ANY_TEXT = MARKUP_TEXT | st.text(st.characters(exclude_categories=()), max_size=12)


def build_report(*blocks, **fields):
    return Report("Growth", CREATED, (Section("results", "Results", blocks),), **fields)


def build_coefficient_table():
    return Table(
        "coefficients",
        "Coefficients",
        (
            Column("Term", "text", ["Intercept", Cell("Basal area", indented=True), "Site"]),
            Column("Estimate", "number", [-19.3858, 0.1 + 0.2, 2.5e-8]),
            Column("Low", "statistic", [-27.9, Cell(0.5, mark="†"), np.nan], "95% CI"),
            Column("High", "statistic", [Cell(-10.8, bracketed=True), 0.68, np.inf], "95% CI"),
            Column(format_markup("*p*"), "p", [1e-12, 0.04996, Cell(0.432, strong=True)]),
        ),
        notes=(format_markup("*R*² = 95.53%."),),
        rules_above=frozenset({2}),
    )


def build_long_table(rows, **fields):
    columns = (
        Column("Row", "index", list(range(1, rows + 1))),
        Column("Residual", "statistic", [i / 4 for i in range(rows)]),
    )
    return Table("long", "Every row", columns, **fields)


def build_wide_table(rows=3):
    names = [f"A long and tiresome predictor name, number {i}" for i in range(rows)]
    names[0] = "an_unbroken_column_name_" * 4
    names[1] = "W" * 45
    measures = (
        Column(f"Measurement of kind {i}", "number", [-1000.25 - i] * rows, f"Group {i // 4}")
        for i in range(19)
    )
    return Table("wide", "Many columns", (Column("Name", "text", names), *measures), ("A note.",))


def build_full_width_table(rows=3):
    """Return the widest table that the PDF writer does not split."""
    columns = [Column("Name", "text", ["Basal area"] * rows)]
    while True:
        columns.append(Column("Mean", "number", [-100.25 - len(columns)] * rows))
        if len(split_table(Table("t", "", tuple(columns)), NumberStyle(), 50)) > 1:
            return Table(f"full-{rows}", "Full", tuple(columns[:-1]))


def build_figure(**fields):
    panel = Panel(Axis("x"), Axis("y"), (Points(np.arange(3.0), np.arange(3.0)),))
    return replace(Figure("scatter", "Growth by area", "Three rising points", (panel,)), **fields)


def build_label_report(*labels):
    """Return a report that has each of `labels` in every text field."""
    sections = []
    for i, label in enumerate(labels):
        columns = (
            Column(label, "text", [label, label, Cell(label, strong=True)]),
            Column(label, "number", [1.5, 2.5, 3.5], label),
        )
        blocks = (
            Heading(label),
            Paragraph(label),
            Paragraph(format_markup("see *{}*", label)),
            Bullets((label,)),
            Notice(label),
            Equation(label, (label,)),
            Table(f"t{i}", label, columns, (label,)),
        )
        sections.append(Section(f"s{i}", label, blocks))
    first = labels[0]
    return Report(first, CREATED, tuple(sections), first, first, first)


def write_report(report, target):
    for path, contents in writers.render_report(report, target).items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)
    return target


def run_program(program, *arguments, directory):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    command = [program, *map(str, arguments)]
    process = subprocess.run(command, cwd=directory, capture_output=True, timeout=300, check=False)
    output = process.stdout.decode(errors="replace")
    assert process.returncode == 0, output[-2000:]
    return output


def run_tex(engine, path):
    """Run `engine` once on `path`, or skip the test if a required TeX package is missing."""
    if missing := _find_missing_tex_files(engine):
        pytest.skip(f"{engine} lacks {', '.join(missing)}")
    options = ("-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape")
    return run_program(engine, *options, path.name, directory=path.parent)


@cache
def _find_missing_tex_files(engine):
    packages = "amssymb booktabs caption fancyhdr float geometry iftex lmodern longtable parskip"
    unicode_fonts = ["fontspec.sty", "lmroman10-regular.otf"]
    required = [f"{name}.sty" for name in packages.split()] + {
        "pdflatex": ["ec-lmr10.tfm"],
        "xelatex": unicode_fonts,
        "lualatex": [*unicode_fonts, "luaotfload.sty"],
    }[engine]
    if not shutil.which("kpsewhich"):
        return required
    located = subprocess.run(["kpsewhich", *required], capture_output=True, text=True).stdout
    return [name for name in required if name not in located]


def convert_with_libreoffice(path, output_format):
    profile = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
    run_program(
        "soffice",
        profile,
        "--headless",
        "--convert-to",
        output_format,
        path.name,
        directory=path.parent,
    )


def read_page_texts(path):
    """Return each page's text without whitespace, and assert that it is within 1-inch margins."""
    with pdfplumber.open(path) as pdf:
        for page in pdf.pages:
            visible_chars = [c for c in page.chars if c["text"].strip()]
            assert min(c["x0"] for c in visible_chars) > 70
            assert max(c["x1"] for c in visible_chars) < page.width - 70
        return [strip_whitespace("".join(c["text"] for c in page.chars)) for page in pdf.pages]


def strip_whitespace(text):
    return "".join(text.split())


def measure_decimal_spread(page, *numbers):
    """Return the horizontal range, in points, of the decimal points of `numbers` on `page`."""
    text = "".join(c["text"][0] for c in page.chars)
    positions = [page.chars[text.index(n) + n.index(".")]["x0"] for n in numbers]
    return max(positions) - min(positions)
