import re
from dataclasses import replace
from pathlib import Path

import pdfplumber
import pytest
from hypothesis import given, settings

from reportgen import render as writers
from reportgen.document.report import Equation, Paragraph, Section
from reportgen.document.tables import Cell, Column, Table
from reportgen.render.latex.text import to_latex
from tests.parameters import limit_examples
from tests.render import editable_fixtures as fixtures

ENGINES = ["pdflatex", "xelatex", "lualatex"]
SYMBOLS = "² ³ ⁻⁸ − × · ± ≤ ≥ † – Δ η λ α χ ρ β √ ∞ ✓ → ₁ ≈ ′ € “a” ‰"


def compile_pages(path, engine="pdflatex"):
    """Compile `path` once and return its pages' text. Fail on overfull boxes or missing glyphs."""
    fixtures.run_tex(engine, path)
    log = path.with_suffix(".log").read_text("utf-8", "replace")
    assert not re.findall("Overfull.*|Missing character.*", log)
    return fixtures.read_page_texts(path.with_suffix(".pdf"))


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_labels_are_typeset_literally_in_every_field(engine, tmp_path):
    path = fixtures.write_report(
        fixtures.build_label_report("Title", *fixtures.LABELS), tmp_path / "r.tex"
    )
    text = "".join(compile_pages(path, engine)).replace("\u0300", "`")
    counts = {label: text.count(fixtures.strip_whitespace(label)) for label in fixtures.LABELS}
    assert {label: n for label, n in counts.items() if n < fixtures.LABEL_OCCURRENCES - 4} == {}


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_symbols_and_western_letters_need_no_fallback_font(engine, tmp_path):
    letters = " ".join(chr(code) for code in range(0xA1, 0x17F) if chr(code) not in "ĦħĸĿŀŉŦŧ")
    table = replace(fixtures.build_coefficient_table(), caption=SYMBOLS)
    path = fixtures.write_report(
        fixtures.build_report(Paragraph(letters), table), tmp_path / "r.tex"
    )
    (page,) = compile_pages(path, engine)
    assert path.read_text("utf-8").startswith("% !TeX program = pdflatex")
    assert all(text in page for text in ("η", "≤", "é", "ß", "−19.3858", "2.50×10−8"))
    with pdfplumber.open(tmp_path / "r.pdf") as pdf:
        assert fixtures.measure_decimal_spread(pdf.pages[0], "19.3858", "0.3000", "2.50") < 1


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES[1:])
def test_other_scripts_use_system_fonts(engine, tmp_path):
    fonts = fixtures.run_program("fc-list", ":", "family", directory=tmp_path)
    if "Noto Serif CJK" not in fonts or "DejaVu Serif" not in fonts:
        pytest.skip("the Noto CJK and DejaVu fonts are not installed")
    labels = ("Высота", "δέντρου", "树木高度", "한국어")
    text = "".join(
        compile_pages(
            fixtures.write_report(fixtures.build_label_report(*labels), tmp_path / "r.tex"), engine
        )
    )
    assert all(text.count(label) >= fixtures.LABEL_OCCURRENCES - 4 for label in labels)


@pytest.mark.slow
def test_pdflatex_output_has_notice_for_unsupported_script(tmp_path):
    (page,) = compile_pages(
        fixtures.write_report(fixtures.build_label_report("Высота"), tmp_path / "r.tex")
    )
    assert "Compilewithlualatexorxelatex" in page


@pytest.mark.slow
@pytest.mark.parametrize("fields", [{}, {"numbers": fixtures.APA}])
def test_wide_and_long_blocks_are_within_margins(fields, tmp_path):
    blocks = (
        Equation("y", ("1", *(f"+ 0.25 × Predictor number {i}" for i in range(30)))),
        Paragraph("0123456789abcdef" * 12),
        fixtures.build_wide_table(),
        replace(fixtures.build_wide_table(14), name="taller"),
        fixtures.build_long_table(150),
        fixtures.build_full_width_table(),
        fixtures.build_full_width_table(20),
        fixtures.build_figure(),
    )
    report = replace(fixtures.build_report(*blocks, **fields), title="A very long title " * 12)
    pages = compile_pages(fixtures.write_report(report, tmp_path / "r.tex"))
    assert "".join(pages).count("1018.25") == 17
    assert sum("RowResidual" in page for page in pages) >= 3
    assert re.search(r"Table3\.?Everyrow", "".join(pages))


@pytest.mark.slow
def test_narrow_columns_widen_for_their_spanner(tmp_path):
    ends = (Column(name, "integer", [1] * 30, "Heteroscedasticity test") for name in "ab")
    table = Table("t", "T", (Column("ft³/acre", "text", ["x"] * 30), *ends))
    assert (
        "Heteroscedasticitytest"
        in compile_pages(fixtures.write_report(fixtures.build_report(table), tmp_path / "r.tex"))[0]
    )


@pytest.mark.slow
def test_table_file_compiles_with_its_listed_packages(tmp_path):
    fixtures.write_report(
        fixtures.build_report(fixtures.build_coefficient_table(), fixtures.build_long_table(80)),
        tmp_path / "r.tex",
    )
    for name, expected in (("coefficients", "−19.3858"), ("long", "19.75")):
        comment = "".join((tmp_path / f"r-tex/{name}.tex").read_text("utf-8").splitlines()[:2])
        packages = "".join(re.findall(r"\\usepackage\S+?}", comment))
        paper = tmp_path / "paper.tex"
        paper.write_text(
            rf"\documentclass{{article}}{packages}\begin{{document}}"
            rf"\input{{r-tex/{name}}}\end{{document}}"
        )
        assert expected in "".join(compile_pages(paper))


@pytest.mark.slow
def test_assets_resolve_if_output_name_has_special_characters(tmp_path):
    report = fixtures.build_report(fixtures.build_coefficient_table(), fixtures.build_figure())
    path = fixtures.write_report(report, tmp_path / "50% #1 лес.v2.tex")
    (page,) = compile_pages(
        path.rename(tmp_path / "r.tex")
    )  # TeX rejects such a name for the main file
    assert "Figure1.Growthbyarea" in page


def test_full_width_table_is_not_split():
    files = writers.render_report(
        fixtures.build_report(fixtures.build_full_width_table()), Path("r.tex")
    )
    assert files[Path("r-tex/full-3.tex")].count(rb"\begin{tabular}") == 1


def test_asset_paths_are_unique_and_output_is_reproducible():
    report = fixtures.build_report(fixtures.build_coefficient_table(), fixtures.build_figure())
    names = ("a b.tex", "a#b.tex", "a-b.tex", "a-b.md")
    paths = [path for name in names for path in writers.render_report(report, Path(name))]
    assert len(set(paths)) == len(paths)
    assert Path("a-b-tex/coefficients.tex") in paths
    assert writers.render_report(report, Path("a.tex")) == writers.render_report(
        report, Path("a.tex")
    )


@limit_examples(300)
@given(fixtures.MARKUP_TEXT)
def test_escaping_round_trips(text):
    named = {"backslash": "\\", "asciicircum": "^", "asciitilde": "~", "asciigrave": "`"}
    named |= {"quotedbl": '"', "bar": "|"}
    token = r"\\text(\w+)\{\}|\\(?:mbox|allowbreak)\{\}|\\([#$%&_{}])|\$([<>])\$|^\{([\[*])\}"
    assert not re.search(r"[\\#$%&_{}^~]|--|^[\[*]", re.sub(token, "x", to_latex(text)))
    unescaped = re.sub(
        token, lambda m: named.get(m[1]) or m[2] or m[3] or m[4] or "", to_latex(text)
    )
    assert unescaped == text.strip()


@pytest.mark.slow
def test_arbitrary_text_compiles(tmp_path):
    texts = []

    @settings(max_examples=150)
    @given(fixtures.ANY_TEXT)
    def collect(text):
        texts.append(text)

    collect()
    sections = fixtures.build_label_report(*texts).sections
    long = Table("long", "End", (Column("Name", "text", texts),))
    report = replace(fixtures.build_report(), sections=(*sections, Section("end", "End", (long,))))
    path = fixtures.write_report(report, tmp_path / "r.tex")
    fixtures.run_tex("pdflatex", path)
    assert f"{{tab:long}}{{{{{len(texts) + 1}}}" in path.with_suffix(".aux").read_text("latin-1")


@pytest.mark.slow
def test_heading_row_is_one_line_and_never_last_on_page(tmp_path):
    heading = "Perceived stress at 2.06, and social support at 4.04, in the second wave"
    labels = [heading, Cell("level", indented=True)] * 60 + [Cell("level", indented=True)]
    labels += labels  # the odd row count puts headings at even and odd indices
    values = [None if label == heading else 1000.25 for label in labels]
    numbers = (Column(f"x{i}", "number", values) for i in range(6))
    table = Table("grouped", "Grouped", (Column("Level", "text", labels), *numbers))
    compile_pages(fixtures.write_report(fixtures.build_report(table), tmp_path / "r.tex"))
    with pdfplumber.open(tmp_path / "r.pdf") as pdf:
        pages = [
            list(map(fixtures.strip_whitespace, page.extract_text().splitlines()))
            for page in pdf.pages
        ]
    assert sum(lines.count(fixtures.strip_whitespace(heading)) for lines in pages) == 120
    last_rows = [[line for line in lines if not line.isdigit()][-1] for lines in pages]
    assert all(row.startswith("level") for row in last_rows)


def test_statistics_get_no_break_spaces():
    source = writers.render_report(fixtures.build_report(Paragraph("so p = .04")), Path("r.tex"))[
        Path("r.tex")
    ]
    assert b"so p~=~.04" in source


@pytest.mark.parametrize(("pairs", "expected"), [(0, b"{longtable}"), (15, b"{table}")])
def test_paired_row_table_is_a_float_if_it_fits_one_page(pairs, expected):
    report = fixtures.build_report(fixtures.build_long_table(30, paired_rows=pairs))
    assert (
        b"\\begin" + expected
        in writers.render_report(report, Path("r.tex"))[Path("r-tex/long.tex")]
    )
