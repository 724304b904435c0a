"""Findings on the first page and in the APA results agree with the fitted model."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st

from reportgen.document.plots import Figure
from reportgen.document.report import Bullets, Equation
from reportgen.document.text import to_plain_text
from tests.parameters import limit_examples
from tests.support import build_analysis, build_test_report, extract_prose, load_sample_frame

DATA = load_sample_frame()


def build_overview(formula, frame=DATA, **options):
    return build_test_report(frame, formula, sections=["overview"], **options)


def get_overview_text(formula, frame=DATA, **options):
    return extract_prose(build_overview(formula, frame, **options))


def extract_bullets(report):
    texts = (
        to_plain_text(item)
        for b in report.iter_blocks()
        if isinstance(b, Bullets)
        for item in b.items
    )
    return dict(text.split(". ", 1) for text in texts)


def test_log_terms_are_reported_as_doublings_and_percentages():
    fit = smf.ols("np.log(y) ~ np.log10(x)", DATA).fit()
    before, after = np.exp(fit.predict(pd.DataFrame({"x": [10, 20]})))
    expected = f"Each doubling is associated with y being {100 * (after / before - 1):.1f}% higher"
    assert expected in get_overview_text("log(y) ~ log10(x)")


def test_factor_contrast_uses_configured_reference_level():
    frame = DATA.assign(y=DATA["y"] + 20 * (DATA["h"] == "p"))
    difference = -frame.groupby("h")["y"].mean().diff()["q"]
    text = get_overview_text("y ~ h", frame, variables={"h": {"reference": "q"}})
    assert re.search(rf"y is {difference:.1f} higher \(.*?\) for p than for q", text)


def test_quadratic_term_is_reported_as_curve_with_turning_point():
    text = get_overview_text("y ~ x + x^2", DATA.eval("y = 50 - (x - 30) ** 2 + u / 1000"))
    assert "The curve peaks at 30." in text
    assert "Each increase" not in text


def test_increment_scales_with_sd_and_binary_predictor_is_contrast():
    frame = DATA.assign(rain=DATA["x"] * 12, wed=(DATA["h"] == "p") * 1).eval("y = y + 9 * wed")
    bullet_texts = extract_bullets(
        build_overview("y ~ rain + wed + z", frame, variables={"rain": {"unit": "mm"}})
    )
    assert bullet_texts["rain"].startswith("Each increase of 100 mm")
    assert bullet_texts["wed"].startswith("Where it is 1 rather than 0, y is")


def test_strongest_variable_is_first_regardless_of_level_count():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(600, 8))).add_prefix("x")
    level = rng.integers(28, size=600)
    frame["y"] = frame.sum(axis=1) + rng.normal(0, 2, 28)[level] + rng.normal(size=600)
    report = build_overview("y ~ .", frame.assign(area=[f"a{i}" for i in level]))
    assert next(iter(extract_bullets(report))) == "area"
    (figure,) = (block for block in report.iter_blocks() if isinstance(block, Figure))
    assert figure.panels[0].name == "area"


def test_composite_term_is_reported_as_one_variable():
    slope = smf.ols("y ~ I(x / z)", DATA).fit().params.iloc[1]
    text = get_overview_text("y ~ I(x / z)")
    assert f"x/z. Each increase of 1 is associated with y being {slope:.1f} higher" in text
    assert "depends" not in text


@pytest.mark.parametrize("style", ["standard", "apa"])
def test_first_page_contains_no_formula_syntax(style):
    formula = "scale(y) ~ center(x)*C(g, Sum) + cr(z, df=3) + poly(u, 2) + bs(v, df=4)"
    report = build_overview(
        formula, style=style, selection={"method": "backward", "keep": ["center(x)"]}
    )
    assert not re.search(
        r"\b(center|standardize|scale|C|cr|poly|bs)\(", report.title + extract_prose(report)
    )
    assert not any(isinstance(block, Equation) for block in report.iter_blocks())


def test_aliased_predictor_has_no_reported_effect():
    frame = DATA.assign(size=DATA["g"].map({"a": 3, "b": 80, "c": 4})).eval("y = y + size")
    text = get_overview_text("y ~ size + x + g", frame, style="apa")
    assert "Nothing can be said of size" in text
    assert "The effect of size could not be separated" in text
    assert not re.search(r"size\. |values of size", text)


def test_apa_simple_effects_require_significant_interaction():
    frame = DATA.assign(y=DATA["y"] - 2 * DATA["x"] * (DATA["h"] == "q"))
    fit = smf.ols("y ~ 0 + h + h:x", frame).fit()
    slope, (low, high) = fit.params["h[q]:x"], fit.conf_int().loc["h[q]:x"]
    expected = f"negative where h was q, b = {slope:.2f}, 95% CI [{low:.2f}, {high:.2f}], t(66)"
    assert expected.replace("-", "−") in get_overview_text("y ~ x*h", frame, style="apa")
    text = get_overview_text("y ~ x*g", style="apa")
    assert "The x × g interaction was not significant" in text
    assert "The slope of x" not in text


def test_three_way_interaction_is_reported_per_cell():
    rng = np.random.default_rng(2)
    cells = product(["a", "b"], ["men", "women"], ["old", "young"], range(20))
    frame = pd.DataFrame(cells, columns=["arm", "sex", "age", "i"]).drop(columns="i")
    has_effect = (frame["arm"] == "b") & (frame["sex"] == "men") & (frame["age"] == "old")
    frame["y"] = 30 * has_effect + rng.normal(0, 5, len(frame))
    means = frame.groupby(["sex", "age", "arm"])["y"].mean()["men", "old"]
    difference = means["b"] - means["a"]
    report = build_overview("y ~ arm*sex*age", frame, style="apa")
    bullet_texts = extract_bullets(report)
    assert re.search(
        rf"{difference:.1f} higher \(.*?\) where sex is men and age is old;", bullet_texts["arm"]
    )
    assert "On average over" in bullet_texts["sex"]
    expected = (
        "Where sex was men and age was old, y was higher for b than for a, "
        f"difference = {difference:.2f}"
    )
    assert expected in extract_prose(report)
    assert extract_prose(report).count("Where ") == 4  # one per cell, no two-way effects
    (figure,) = (block for block in report.iter_blocks() if isinstance(block, Figure))
    assert [panel.title for panel in figure.panels] == ["age = old", "age = young"]
    plotted_means = figure.panels[0].layers[-2].estimate
    assert plotted_means == pytest.approx(means.to_numpy())


def test_apa_three_way_effects_use_low_and_high_moderator_values():
    frame = DATA.assign(y=DATA["y"] + (DATA["x"] - 30) * (DATA["z"] - 15) * (DATA["h"] == "q"))
    moderator_values = re.findall(
        r"Where x was (\S+) and z was (\S+),", get_overview_text("y ~ h*x*z", frame, style="apa")
    )
    expected_values = [DATA[name].mean() + DATA[name].std() * np.array([-1, 1]) for name in "xz"]
    assert np.array(moderator_values, float) == pytest.approx(
        np.array(list(product(*expected_values))), abs=0.5
    )


def test_nested_factor_has_no_empty_cell_notice():
    assert "no rows" not in get_overview_text("y ~ g/plot", DATA.assign(plot=DATA["g"] + DATA["h"]))
    assert "1 has no rows" in get_overview_text("y ~ g*h", DATA.query("g != 'a' or h != 'p'"))


def test_apa_large_coefficients_have_no_decimals():
    frame = DATA.eval("y = 10000 * y")
    slope = smf.ols("y ~ x", frame).fit().params["x"]
    assert f"b = {slope:.0f}, " in get_overview_text("y ~ x", frame, style="apa")


@pytest.mark.parametrize("formula", ["y ~ x:g", "y ~ g/x"])
def test_equal_group_slopes_are_not_reported_as_moderation(formula):
    frame = DATA.eval("y = x + u / 10")
    assert smf.ols("y ~ x*g", frame).fit().pvalues.iloc[-2:].min() > 0.2
    assert "depends" not in get_overview_text(formula, frame)


def test_moderate_residual_is_not_outlier_and_shrinkage_is_relative():
    rng = np.random.default_rng(8)
    frame = pd.DataFrame({"x": np.arange(60), "e": rng.uniform(-1, 1, 60)})
    frame.loc[30, "e"] = 1.45
    text = get_overview_text("y ~ x", frame.eval("y = e + x / 90"))
    assert "Row 31 has a large residual" in text
    assert "which is not a significant outlier" in text
    assert "noticeably less" in text


def test_linear_probability_model_is_reported_in_percentage_points():
    frame = DATA.assign(y=(DATA["y"] > DATA["y"].median()) * 1)
    points = 1000 * smf.ols("y ~ x", frame).fit().params["x"]
    text = get_overview_text("y ~ x", frame)
    assert f"the probability of y being {points:.1f} percentage points higher" in text
    assert "family: logistic" in text


TERMS = [
    "a",
    "b",
    "g",
    "h",
    "d",
    "a:g",
    "a:b",
    "g:h",
    "a:d",
    "I(b**2)",
    "a:g:h",
    "g:h:d",
    "np.log(c)",
    "c:h",
]
CHANGE_PATTERN = r"(higher|lower) \([^)]*\)"
VALUE_PATTERN = r"(−?[\w.]*\w)"


def iter_direction_claims(name, text):
    """Yield (direction, baseline point, compared point) for each claim on `name` in `text`."""

    def parse_value(value_text):
        return value_text if value_text[0].isalpha() else float(value_text.replace("−", "-"))

    for sentence in re.split(r"(?<=\.) (?=[A-Z])", text):
        compared = re.search(r"[Ff]or (\w+) compared with (\w+)", sentence)
        moderator = re.search(r"\) where (\w+) is", sentence)
        if len(pairs := re.findall(rf"{CHANGE_PATTERN} for (\w+) than for (\w+)", sentence)):
            yield from ((direction, {name: low}, {name: high}) for direction, high, low in pairs)
            continue
        for direction, first_value, second_moderator, second_value in re.findall(
            rf"{CHANGE_PATTERN}(?: (?:where \w+ is|at|for) {VALUE_PATTERN})?"
            rf"(?: and (\w+) is {VALUE_PATTERN})?",
            sentence,
        ):
            point = {moderator[1]: parse_value(first_value)} if first_value else {}
            point |= {second_moderator: parse_value(second_value)} if second_moderator else {}
            if compared:
                yield direction, point | {name: compared[2]}, point | {name: compared[1]}
            elif "rather than" in sentence or name == "d":
                yield direction, point | {name: 0}, point | {name: 1}
            else:
                start = point.get(name)
                yield (
                    direction,
                    point,
                    point | {name: lambda mean, x=start: (mean if x is None else x) + 1e-3},
                )


def convert_ratios_to_directions(text):
    """Replace each "N times as high" in `text` with "higher" or "lower"."""

    def format_direction(match):
        return "higher" if float(match[1].replace(",", "")) > 1 else "lower"

    return re.sub(r"([\d.,]+) times as high", format_direction, text).replace(
        " as for ", " than for "
    )


@limit_examples(40)
@given(
    st.integers(0, 10_000),
    st.sets(st.sampled_from(TERMS), min_size=1, max_size=4),
    st.sampled_from(["linear", "logged", "logistic", "poisson", "negative_binomial"]),
)
def test_reported_directions_match_model_predictions(seed, terms, kind):
    rng, n = np.random.default_rng(seed), 150
    frame = pd.DataFrame({"a": rng.normal(50, 9, n), "b": rng.normal(1, 2, n)})
    frame = frame.assign(c=rng.lognormal(2, 0.6, n), d=rng.integers(2, size=n))
    frame = frame.assign(g=rng.choice(list("pqr"), n), h=rng.choice(list("uv"), n), y=1.0)
    rhs = " + ".join(term.replace(":", "*") for term in sorted(terms))
    q = np.linalg.qr(smf.ols(f"y ~ {rhs}", frame).exog).Q
    frame["y"] = np.exp((q @ rng.normal(0, 6, q.shape[1]) + rng.normal(size=n)) / 20)
    formula = f"{'np.log(y)' if kind == 'logged' else 'y'} ~ {rhs}"
    family, options = sm.families.Gaussian(), {}
    if kind == "logistic":
        frame = frame.assign(y=rng.binomial(20, 1 / (1 + frame["y"] ** -8)), tried=20)
        family, options = sm.families.Binomial(), {"trials": "tried"}
    elif kind in ("poisson", "negative_binomial"):
        frame["y"] = rng.poisson(20 * frame["y"] ** 4)
        family, options = sm.families.Poisson(), {"family": kind}
    if theta := build_analysis(frame, formula, **options).model.fit_statistics.get("theta"):
        family = sm.families.NegativeBinomial(alpha=1 / theta)
    fit = smf.glm(formula, frame.assign(y=frame["y"] / frame.get("tried", 1)), family=family).fit()
    cells = pd.DataFrame([(g, h) for g in "pqr" for h in "uv"], columns=["g", "h"])
    grid = cells.assign(**frame[list("abcd")].mean())

    def predict_mean(point):
        fixed = {k: v(grid[k]) if callable(v) else v for k, v in point.items()}
        return fit.predict(grid.assign(**fixed), which="linear").mean()

    bullet_texts = extract_bullets(build_overview(formula, frame, **options))
    for name, text in (
        (name, convert_ratios_to_directions(text))
        for name, text in bullet_texts.items()
        if name in frame
    ):
        claims = list(iter_direction_claims(name, text))
        assert len(claims) == len(re.findall(r"\b(higher|lower)\b", text)), text
        for direction, before, after in claims:
            assert (predict_mean(after) > predict_mean(before)) == (direction == "higher"), text
