"""The `paper` and `brief` layouts: their structure, limits, wording and extension points."""

import re
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from pypdf import PdfReader

import reportgen
from reportgen.config.theme import Theme
from reportgen.document.plots import Figure
from reportgen.document.report import Bullets, Notice, Paragraph
from reportgen.document.tables import Table, format_column
from reportgen.document.text import to_plain_text
from reportgen.pipeline import build_report
from reportgen.report.layouts.length import count_lines, fit_texts
from tests.parameters import limit_examples


def simulate_study(row_count=240):
    rng = np.random.default_rng(7)
    index = np.arange(row_count)
    frame = pd.DataFrame(rng.normal(size=(row_count, 2)) * [2, 5] + [10, 50], columns=["x", "z"])
    frame["arm"] = np.array(["control", "high", "low"])[index // 4 % 3]
    frame["smoking"] = rng.choice(["no", "yes"], row_count)
    frame["id"], frame["visit"] = [f"P{i}" for i in index // 4], index % 4
    signal = 2.0 * (frame["arm"] == "high") + (frame["x"] - 10) * (0.5 + (frame["z"] - 50) / 10)
    frame["y"] = (
        20 + signal + rng.normal(size=row_count // 4).repeat(4) + rng.normal(size=row_count)
    )
    is_event = rng.logistic(size=row_count) < (frame["smoking"] == "yes") - 0.7
    frame["stroke"] = np.where(is_event, "yes", "no")
    frame["count"] = rng.poisson(np.exp(frame["x"] / 8))
    return frame.assign(double=2 * frame["x"])


STUDY = simulate_study()
MODELS = {
    "no focal predictor": ("y ~ arm + x * z", {}),
    "constant": ("y ~ 1", {}),
    "exact fit": ("double ~ x", {}),
    "trial": ("y ~ arm + x", {"focal_predictor": "arm", "subgroups": ["smoking"]}),
    "logistic": ("stroke ~ smoking + x", {"focal_predictor": "smoking", "unadjusted": True}),
    "counts": ("count ~ arm + x", {"family": "poisson", "validate": {"folds": 3}}),
    "absorbed": ("y ~ x | id", {"standard_errors": {"cluster": "id"}}),
    "mixed": ("y ~ arm + x + (1 | id)", {"focal_predictor": "arm"}),
    "repeated": ("y ~ arm * C(visit)", {"repeated": {"subject": "id", "time": "visit"}}),
    "steps": ("y ~ x * z", {"steps": ["x + z", "x:z"], "style": "apa"}),
    "compare": ("y ~ x + z", {"compare": {"Short": "y ~ x"}, "predict": [{"x": 9, "z": 50}]}),
}


def build_layout(formula, layout="paper", frame=STUDY, **options):
    result = reportgen.analyze(frame, formula, layout=layout, **options)
    created = datetime(2026, 1, 1, tzinfo=UTC)
    return build_report(result._analysis, {".html"}, created, Theme())


def get_text(report, section_name):
    (section,) = (section for section in report.sections if section.name == section_name)
    texts = []
    for block in section.blocks:
        if isinstance(block, Paragraph | Notice | Bullets):
            texts += block.items if isinstance(block, Bullets) else [block.text]
    return " ".join(map(to_plain_text, texts))


def list_blocks(report, kind):
    return [block for block in report.iter_blocks() if isinstance(block, kind)]


def get_printed_columns(report, name):
    (table,) = (table for table in list_blocks(report, Table) if table.name == name)
    return {
        to_plain_text(column.header): [
            to_plain_text(cell.text) for cell in format_column(column, report.numbers)
        ]
        for column in table.truncated.columns
    }


@pytest.mark.parametrize("name", MODELS)
def test_paper_refers_to_each_table_and_figure_in_order(name):
    formula, options = MODELS[name]
    report = build_layout(formula, **options)
    assert [section.title for section in report.sections] == ["Methods", "Results", "Checks"]
    assert [type(block) for block in report.sections[0].blocks] == [Paragraph]
    tables, figures = list_blocks(report, Table), list_blocks(report, Figure)
    assert 1 <= len(tables) <= 5
    assert len(figures) <= 3
    assert list_blocks(report, Table | Figure) == tables + figures
    expected = [f"Table {i + 1}" for i in range(len(tables))]
    expected += [f"Figure {i + 1}" for i in range(len(figures))]
    assert re.findall(r"(?:Table|Figure) \d", get_text(report, "results")) == expected
    assert not re.search("QR|patsy|SPSS|Minitab|`", get_text(report, "methods"))


@pytest.mark.parametrize("name", MODELS)
def test_brief_has_no_test_statistic(name):
    formula, options = MODELS[name]
    report = build_layout(formula, "brief", **options)
    text = " ".join(get_text(report, name) for name in ("answer", "accuracy", "warnings"))
    assert not re.search(r"\bp [<=]|F\(|χ²|R²|α|deviance|Brier|AUC|residuals", text)
    assert len(list_blocks(report, Figure)) == (name not in ("constant", "exact fit"))


def test_paper_states_the_focal_odds_ratio_of_statsmodels():
    report = build_layout("stroke ~ smoking + x", focal_predictor="smoking")
    fit = smf.logit("I((stroke == 'yes') * 1) ~ smoking + x", STUDY).fit(disp=False)
    ratio, (low, high) = np.exp(fit.params.iloc[1]), np.exp(fit.conf_int().iloc[1])
    expected = f"adjusted odds ratio was {ratio:.2f} for smoking (95% CI {low:.2f} to {high:.2f};"
    assert expected in get_text(report, "results")
    columns = get_printed_columns(report, "coefficients")
    assert f"{ratio:.2f}" in columns["Odds ratio"]
    assert "SE" not in columns


def test_methods_state_the_design_in_order():
    frame = STUDY.assign(x=STUDY["x"].mask(STUDY.index < 5))
    report = build_layout(
        "y ~ arm + x",
        frame=frame,
        focal_predictor="arm",
        standard_errors={"cluster": "id"},
        multiple_comparisons="dunnett",
        observation_name="visits",
    )
    phrases = (
        "y on arm, adjusted for x",
        "clustered by id",
        "5 visits with a missing value of x",
        "Dunnett’s method",
        "reportgen",
    )
    assert re.search(".*".join(phrases), get_text(report, "methods"))


def test_apa_paper_has_correlations_intervals_and_labelled_moderator_values():
    report = build_layout("y ~ x * z", steps=["x + z", "x:z"], style="apa")
    correlations = get_printed_columns(report, "correlations")
    assert correlations["M"] == [f"{STUDY[name].mean():.2f}" for name in "yxz"]
    assert correlations["SD"] == [f"{STUDY[name].std():.2f}" for name in "yxz"]
    assert correlations["1"][1] == f"{STUDY['y'].corr(STUDY['x']):.2f}***".lstrip("0")
    steps = get_printed_columns(report, "steps")
    limits = smf.ols("y ~ x * z", STUDY).fit().conf_int().loc["x:z"]
    assert [float(steps[side][-1]) for side in ("Lower", "Upper")] == pytest.approx(
        limits.tolist(), abs=0.005
    )
    cells = (cell.rstrip("*") for name in ("b", "SE", "Lower", "Upper") for cell in steps[name])
    assert len({len(cell.partition(".")[2]) for cell in cells if cell}) == 1
    assert f"{STUDY['z'].mean() - STUDY['z'].std():.2f} (−1 SD)" in get_text(report, "results")


def test_correlations_of_clustered_rows_have_no_stars():
    report = build_layout("y ~ x", style="apa", standard_errors={"cluster": "id"})
    assert "*" not in "".join(get_printed_columns(report, "correlations")["1"])


def test_lower_case_label_is_capitalised_only_in_tables():
    variables = {"x": {"label": "baseline score"}, "z": {"label": "pH"}}
    report = build_layout("y ~ x + z", variables=variables)
    assert get_printed_columns(report, "coefficients")["Term"][1:] == ["Baseline score", "pH"]
    assert "on baseline score and pH" in get_text(report, "methods")


def test_paper_names_a_requested_table_that_exceeds_the_limit():
    report = build_layout(
        "y ~ arm + x * z",
        focal_predictor="arm",
        unadjusted=True,
        hypotheses=["x = 1"],
        predict=[{"arm": "low", "x": 9, "z": 50}],
    )
    assert len(list_blocks(report, Table)) == 5
    assert re.search("no room for the (tests of|predictions)", get_text(report, "checks"))


@pytest.mark.parametrize(("layout", "section"), [("paper", "checks"), ("brief", "warnings")])
def test_short_layout_keeps_warnings_and_notices(layout, section):
    frame = STUDY.assign(stroke=STUDY["stroke"].mask(STUDY["arm"] == "low", "no"), w=2 * STUDY["x"])
    text = get_text(build_layout("stroke ~ arm + x + w", layout, frame), section)
    assert "eparation" in text
    assert "w is aliased" in text


def test_paper_has_the_table_that_its_text_cites():
    frame = STUDY.assign(site=[f"S{i % 7}" for i in range(len(STUDY))])
    frame["y"] += 5 * (frame["site"] == "S1") * (frame["arm"] == "low")
    report = build_layout("y ~ arm * site", frame=frame)
    assert "The table of pairwise comparisons gives" in get_text(report, "results")
    assert "contrasts" in [table.name for table in list_blocks(report, Table)]


def test_constant_has_no_odds_ratio():
    assert get_printed_columns(build_layout("stroke ~ x"), "coefficients")["Term"] == ["x"]
    report = build_layout("stroke ~ x + smoking", style="apa")
    assert get_printed_columns(report, "coefficients")["Odds ratio"][0] == ""
    assert "The adjusted probabilities were" in get_text(report, "results")


def test_sections_override_the_layout():
    report = build_layout("y ~ x", sections=["anova"])
    assert [section.name for section in report.sections] == ["anova"]
    assert not report.numbers.is_concise


@limit_examples(50)
@given(st.lists(st.integers(1, 400), max_size=8), st.integers(2, 20))
def test_fitted_texts_are_a_prefix_within_the_limit(word_counts, max_lines):
    texts = [" ".join(["word"] * count) for count in word_counts]
    fitted = fit_texts(texts, max_lines)
    assert count_lines(fitted) <= max_lines
    assert bool(fitted) == bool(texts)
    assert all(text.startswith(kept.rstrip(" …")) for text, kept in zip(texts, fitted))  # noqa: B905


def test_long_text_is_cut_after_a_sentence():
    assert fit_texts([f"It fits. {'So does not this' * 20}."], 2) == ["It fits."]


def simulate_troubled_study():
    """Return a study with long labels, many effects, missing values and failing checks."""
    rng = np.random.default_rng(3)
    names = [f"a_predictor_with_a_name_that_goes_on_{i}" for i in range(12)]
    frame = pd.DataFrame(rng.normal(size=(400, 12)), columns=names)
    frame["site"] = rng.choice([f"the hospital of district number {i}" for i in range(6)], 400)
    noise = rng.exponential(size=400).cumsum() % 7 * np.exp(frame[names[1]] / 2)
    frame["y"] = frame[names].sum(axis=1) * 2 + frame[names[0]] ** 3 + noise
    frame["y"] += frame["site"].str[-1].astype(int) * (1 + frame[names[2]])
    frame["copy"] = frame[names[3]]
    frame.loc[frame["y"].nlargest(60).index, names[4]] = np.nan
    rows = frame.dropna().drop(columns="y").head(20).to_dict("records")
    return frame, f"y ~ site * {' + '.join(names[2:] + names[:2])} + copy", rows


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{}, {"focal_predictor": "site", "page": "Letter", "style": "apa"}]
)
def test_brief_of_a_troubled_study_has_two_pages(options, tmp_path):
    frame, formula, rows = simulate_troubled_study()
    result = reportgen.analyze(
        frame, formula, layout="brief", predict=rows, validate={"folds": 3}, **options
    )
    assert len(PdfReader(result.save(tmp_path / "brief.pdf")).pages) <= 2


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["paper", "brief"])
def test_short_layout_is_written_in_every_format(layout, tmp_path):
    result = reportgen.analyze(STUDY, "y ~ arm + x", layout=layout, focal_predictor="arm")
    for suffix in ("html", "md", "tex"):
        assert "control" in result.save(tmp_path / f"report.{suffix}").read_text(encoding="utf-8")
    for suffix in ("docx", "xlsx", "pdf", "json", "csv"):
        assert result.save(tmp_path / f"report.{suffix}").stat().st_size > 1000
