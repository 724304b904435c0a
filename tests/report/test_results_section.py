"""Completeness and number formatting of the first page and the APA results."""

import re
import unicodedata

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from reportgen.document.report import Bullets
from reportgen.document.tables import Table
from tests.support import build_test_report, compute_results, extract_prose, load_sample_frame

DATA = load_sample_frame()
ROW_INDEX = np.arange(len(DATA))


def get_apa_text(formula, frame=DATA, **options):
    return extract_prose(
        build_test_report(frame, formula, sections=["overview"], style="apa", **options)
    )


def test_effect_sizes_and_text_are_invariant_to_weight_scale():
    small, large = (DATA.assign(w=(1 + ROW_INDEX % 3) * unit) for unit in (0.5, 5000))
    fit = smf.wls("y ~ x + h", small, weights=small["w"]).fit()  # their mean is 1
    (contrast,) = compute_results(large, "y ~ x + h", weights="w")["model"]["contrasts"]
    assert contrast["cohens_d"] == pytest.approx(fit.params["h[T.q]"] / fit.scale**0.5, 1e-2)
    assert get_apa_text("y ~ x + g", small, weights="w") == get_apa_text(
        "y ~ x + g", large, weights="w"
    )


def test_numeric_level_includes_factor_name_or_unit():
    frame = DATA.assign(dose=ROW_INDEX % 2 + 1).eval("y = y + 40 * dose")
    assert "for dose 2 than for dose 1" in get_apa_text("y ~ C(dose)", frame)
    assert "for 2 mg than for 1 mg" in get_apa_text(
        "y ~ C(dose)", frame, variables={"dose": {"unit": "mg"}}
    )


def test_unit_starting_with_digit_is_separated_from_value():
    assert "of 10 × 1000 lb" in get_apa_text("y ~ x", variables={"x": {"unit": "1000 lb"}})


def test_model_description_includes_transformations_and_dropped_rows():
    frame = DATA.assign(z=DATA["z"].mask(ROW_INDEX < 2), y=DATA["y"].abs())
    text = get_apa_text("sqrt(y) ~ log(x) + cr(z, df=3)", frame, exclude_rows=[9])
    assert "predicted square-root y from the logarithm of x and z (as a spline)." in text
    assert "2 observations with a missing value and 1 observation excluded by the analyst." in text


def test_model_description_names_interaction_alongside_quadratic_term():
    assert "from x, x², z, and the x × z interaction." in get_apa_text("y ~ x*z + x^2")


def test_factor_with_too_many_levels_reports_only_joint_test():
    frame = DATA.assign(worker=ROW_INDEX % 14, school=ROW_INDEX % 14 % 5).eval(
        "y = u + 99 * worker"
    )
    assert "with y taken as a whole (p < .001)." in get_apa_text("y ~ school + C(worker)", frame)


def test_numeric_interaction_reports_product_coefficient():
    frame = DATA.eval("y = y + x * z")
    fit = smf.ols("y ~ x*z", frame).fit()
    text = get_apa_text("y ~ center(x)*center(z)", frame).partition("The x × z interaction was")[2]
    assert float(text.split("b = ")[1].split(",")[0]) == pytest.approx(fit.params["x:z"], abs=0.005)


def test_empty_cells_are_reported():
    frame = DATA[(DATA["g"] != DATA["g"][0]) | (DATA["h"] != "p")]
    assert "Of the 6 combinations of g and h, 1 had no rows" in get_apa_text("y ~ g*h", frame)
    assert "combinations" not in get_apa_text("y ~ g*h")


def test_joint_test_is_reported_when_no_component_is_significant():
    cells = pd.DataFrame([(a, b) for a in "pq" for b in "uv"] * 20, columns=["a", "b"])
    cells["y"] = np.where(cells.index // 4 % 2, 1, -1) + 0.86 * cells.eval("a == 'q' & b == 'v'")
    fit = smf.ols("y ~ C(a, Sum)*C(b, Sum)", cells).fit()
    assert fit.pvalues.iloc[1:].min() > 0.05 > fit.f_test(np.eye(4)[[1, 3]]).pvalue
    assert "with its interactions, however, a was significant, F(2, 76)" in get_apa_text(
        "y ~ a*b", cells
    )


@pytest.mark.parametrize("clusters", [8, 36])
def test_small_cluster_count_is_flagged(clusters):
    text = get_apa_text(
        "y ~ x", DATA.assign(site=ROW_INDEX % clusters), standard_errors={"cluster": "site"}
    )
    assert (f"With only {clusters} clusters" in text) == (clusters < 30)


def test_untestable_factor_is_mentioned():
    text = get_apa_text("y ~ g + x", standard_errors={"cluster": "g"})
    assert "The model allowed for g, of which there was no test." in text


def test_findings_are_truncated_to_fit_one_page():
    frame = pd.DataFrame(np.random.default_rng(3).normal(size=(200, 7)), columns=list("abcdefy"))
    frame["y"] = frame.sum(axis=1)

    def count_bullets(**options):
        report = build_test_report(frame, "y ~ .", sections=["overview"], **options)
        return len(next(b for b in report.iter_blocks() if isinstance(b, Bullets)).items)

    long_labels = {
        name: {"label": name + " as it was measured at the last visit" * 2} for name in frame
    }
    assert count_bullets() == 6 > count_bullets(variables=long_labels) >= 2


def test_comparison_table_omits_absorbed_factor():
    frame = DATA.assign(year=ROW_INDEX % 6)
    report = build_test_report(
        frame, "y ~ x*C(year) | year", table={"digits": 2}, sections=["comparison"]
    )
    (table,) = (block for block in report.iter_blocks() if isinstance(block, Table))
    assert "x × year (3)" in table.columns[0].entries
    assert "year (3)" not in table.columns[0].entries
    assert "Not shown: year." in table.notes


def test_exact_fit_with_clustered_errors_builds_report():
    report = build_test_report(DATA.eval("y = 2 * x"), "y ~ x", standard_errors={"cluster": "g"})
    assert "The fit is exact" in extract_prose(report)


def test_model_description_includes_untestable_terms():
    frame = DATA.assign(site=DATA["g"] + DATA["h"])
    assert "predicted y from x and x²." in get_apa_text("y ~ x + x^2")
    assert "predicted y from g and site." in get_apa_text("y ~ g/site", frame)
    untestable = get_apa_text("y ~ g*h + x", frame, standard_errors={"cluster": "site"})
    assert "from g, h, x, and the g × h interaction." in untestable
    assert "There was no test of the g × h interaction." in untestable


@pytest.mark.parametrize(("response", "null_value"), [("y", 0), ("log(y)", 1)])
def test_significant_limit_does_not_round_to_null_value(response, null_value):
    fit = smf.ols(f"{response} ~ h".replace("log", "np.log"), DATA).fit()
    shift = (0.002 - fit.conf_int().iloc[1, 0]) * (DATA["h"] == "q")
    frame = DATA.assign(y=DATA["y"] * np.exp(shift) if null_value else DATA["y"] + shift)
    assert f"95% CI [{null_value}.002" in get_apa_text(f"{response} ~ h", frame)


def test_small_ratio_does_not_round_to_zero():
    frame = DATA.assign(y=np.exp(DATA["u"] / DATA["u"].std() * 6 - 9 * (DATA["h"] == "q")))
    low = np.exp(smf.ols("np.log(y) ~ h", frame).fit().conf_int().iloc[1, 0])
    text = re.search(r"ratio = \S+, 95% CI \[([^,]+),", get_apa_text("log(y) ~ h", frame))[1]
    digits, _, power = unicodedata.normalize("NFKC", text).replace("−", "-").partition("×10")
    assert float(digits) * 10.0 ** int(power or 0) == pytest.approx(low, rel=0.06)
