"""The text of reports: overview sentences, disclosures and the printed equation."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st

import reportgen
from reportgen import ReportError
from reportgen import render as writers
from reportgen.document.tables import Table
from reportgen.document.text import to_plain_text
from tests.parameters import limit_examples
from tests.support import (
    FOREST_FORMULA,
    ROOT,
    build_test_report,
    extract_prose,
    load_forest,
    load_sample_frame,
)

DATA = load_sample_frame()


def get_overview_text(formula, frame=DATA, **options):
    return extract_prose(build_test_report(frame, formula, sections=["overview"], **options))


def test_forest_overview_matches_textbook_values():
    units = {"CuFt": {"label": "Growth", "unit": "ft³"}, "BA/ac": {"unit": "ft²"}}
    text = get_overview_text(FOREST_FORMULA, load_forest(), variables=units)
    assert "95.53% of the variation in Growth" in text
    assert "rejects the hypothesis" in text
    assert "no significant association for SI (p = 0.432)" in text
    assert (
        "Each increase of 10 ft² is associated with Growth being 5.91 ft³ higher (5.02 to 6.80)"
        in text
    )
    assert "Row 7 has a large residual" in text


def test_backward_selection_summary_matches_textbook_values():
    text = extract_prose(
        build_test_report(load_forest(), FOREST_FORMULA, selection={"method": "backward"})
    )
    assert "removed SI (p = 0.432). S fell from 3.177 to 3.154" in text
    assert "adjusted R² rose from 94.97% to 95.04%" in text
    assert "optimistic" in text


def test_apa_paragraph_formats_tests_and_coefficients():
    text = get_overview_text("CuFt ~ BA/ac + %BA Bspruce", load_forest(), style="apa")
    assert "F(2, 25) = 259.81, p < .001" in text
    assert "b = 0.62, 95% CI [0.55, 0.68], t(25) = 20.65, p < .001" in text


def test_excluded_rows_are_disclosed_regardless_of_sections():
    text = extract_prose(
        build_test_report(DATA, "y ~ x", exclude_rows=[3, 9], sections=["summary"])
    )
    assert "Excluded by the analyst (exclude_rows): rows 3 and 9" in text


def test_coefficient_table_lists_reference_level():
    (table,) = build_test_report(DATA, "y ~ g", sections=["coefficients"]).iter_blocks()
    assert [to_plain_text(cell.value) for cell in table.columns[0].to_cells()] == [
        "Constant",
        "g",
        "a",
        "b",
        "c",
    ]
    assert table.columns[1].entries[2] == "reference"


def test_strong_predictor_correlations_are_flagged():
    text = extract_prose(
        build_test_report(DATA.eval("v = z + u"), "y ~ z + v + x", sections=["correlations"])
    )
    assert "z with v (0.9" in text


def test_logged_response_predictions_are_back_transformed():
    options = {"predict": [{"x": 20}], "sections": ["predictions"]}
    tables = {
        b.name: b
        for b in build_test_report(DATA, "log(y) ~ x", **options).iter_blocks()
        if isinstance(b, Table)
    }
    expected = np.exp(
        smf.ols("np.log(y) ~ x", DATA).fit().predict(pd.DataFrame({"x": [20]}))
    ).tolist()
    assert tables["predictions-original"].columns[1].entries == pytest.approx(expected)


TERMS = [
    *(
        "x",
        "z",
        "g",
        "h",
        "C(k)",
        "x^2",
        "log(z)",
        "x:g",
        "g:h",
        "x:z",
        "x*g*h",
        "poly(x, 2)",
        "I(u > 0)",
    ),
    *(
        "0",
        "copy",
        "same",
        "single",
        "when",
        "C(g, Sum)",
        "I(x*z)",
        "bs(z, 4):h",
        "I(g == 'a')",
        "C(k):x",
    ),
]
OPTIONS = [
    {"weights": "w"},
    {"style": "apa"},
    {"standard_errors": "HC1"},
    {"standard_errors": {"cluster": "h"}},
    {"standard_errors": {"hac": 2}},
    {"selection": {"method": "stepwise"}},
    {"selection": {"method": "backward", "criterion": "aicc"}},
    {"best_subsets": True},
    {"box_cox": True},
    {"compare": {"Other": "y ~ v", "Mean": "y ~ 1"}},
    {"adjusted_ss": "II"},
    {"data": {"id": "site"}},
]


@limit_examples(80)
@given(
    st.sampled_from(["y", "log(y)", "line"]),
    st.lists(st.sampled_from(TERMS), min_size=1, max_size=4),
    st.lists(st.sampled_from(OPTIONS), max_size=3),
    st.sampled_from([4, 7, 12, 70]),
)
def test_any_model_renders_valid_report_or_raises_report_error(response, terms, options, rows):
    dates = np.datetime64("2024-01-01") + (DATA.index.to_numpy() ** 2).astype("m8[D]")
    frame = DATA.assign(copy=2 * DATA["x"], same=1.5, single="one", when=dates, line=3 * DATA["x"])
    settings = {key: value for option in options for key, value in option.items()}
    try:
        report = build_test_report(frame[:rows], f"{response} ~ {' + '.join(terms)}", **settings)
    except ReportError:
        return
    (page,) = writers.render_report(report, ROOT / "report.html").values()
    assert not re.search(r"\b(nan|None|inf)\b|_c\d+_|\[T\.", page.decode().partition("<body")[2])


def test_equation_parenthesises_compound_terms():
    equation = next(
        build_test_report(DATA, "y ~ I(x - z) + I(u > 0):w", sections=["equation"]).iter_blocks()
    )
    assert [term.partition(" × ")[2] for term in equation.terms[1:3]] == [
        "(x − z)",
        "(u > 0) (False) × w",
    ]


def test_outer_factor_has_adjusted_means_although_it_is_aliased():
    frame = DATA.assign(plot=DATA["g"] + DATA["h"])
    report = build_test_report(frame, "y ~ plot + g", sections=["effects"])
    means = next(block for block in report.iter_blocks() if block.name == "adjusted-means")
    headings = [entry for entry in means.columns[0].entries if isinstance(entry, str)]
    assert headings == ["plot", "g"]


def test_cluster_factor_is_untested_with_clustered_errors():
    text = extract_prose(
        build_test_report(DATA, "y ~ x + C(site)", standard_errors={"cluster": "site"})
    )
    assert "x. Each increase" in text
    assert "allows for site, but these standard errors give no test" in text


@pytest.mark.parametrize(
    ("formula", "frame"),
    [
        ("y ~ x + z", DATA),
        ("y ~ t + t^2 + t^3", DATA.assign(t=DATA["x"].round() + 1980)),
        ("y ~ t", DATA.assign(t=DATA["x"] * 10 + 1.7e9)),
    ],
)
def test_printed_equation_reproduces_fitted_values(formula, frame):
    equation = next(build_test_report(frame, formula, sections=["equation"]).iter_blocks())
    code = " ".join(equation.terms).replace("×10⁻", "e-").replace("×10", "e")
    code = (
        code.translate(str.maketrans("−×", "-*", ",")).replace("t²", "t**2").replace("t³", "t**3")
    )
    code = code.translate(str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789"))
    rows = reportgen.analyze(frame, formula).rows
    assert np.abs(frame.eval(code) - rows["fit"]).max() < 0.02 * rows["residual"].std()
