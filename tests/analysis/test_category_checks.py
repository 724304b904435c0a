"""The linearity, independence and influence checks of ordinal and multinomial models."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.discrete.discrete_model import MNLogit
from statsmodels.miscmodels.ordinal_model import OrderedModel

from reportgen.diagnostics.checks.independence import Independence
from reportgen.diagnostics.checks.score_influence import ScoreInfluence
from reportgen.diagnostics.checks.spline_linearity import SplineLinearity
from tests.benchmarks.category_checks import DESIGNS, simulate_false_alarm_rates, simulate_rows
from tests.support import build_analysis, build_test_report, extract_prose


@pytest.fixture(params=["ordinal", "multinomial"])
def family(request):
    return request.param


def build_spline_column(x):
    """Return Harrell's restricted cubic term in `x`, with knots at three of its quantiles."""
    a, b, c = np.quantile(x, [0.1, 0.5, 0.9], method="nearest")
    first, second, third = (np.maximum(x - knot, 0) ** 3 for knot in (a, b, c))
    return first - second * (c - a) / (c - b) + third * (b - a) / (c - b)


def compute_statsmodels_derivatives(frame, family):
    """Return the rows' scores and the information with a spline in x, and that term's indices."""
    x = np.column_stack([frame.x, build_spline_column(frame.x)])
    if family == "ordinal":
        fit = OrderedModel(frame.y, x[:, :1], distr="logit").fit(method="newton", disp=False)
        model, added = OrderedModel(frame.y, x, distr="logit"), [1]
        params = np.insert(np.asarray(fit.params), 1, 0)
    else:
        x = np.column_stack([np.ones(len(x)), x])
        fit = MNLogit(frame.y, x[:, :2]).fit(disp=False)
        model, added = MNLogit(frame.y, x), [2, 5, 8]
        params = np.vstack([fit.params, np.zeros(3)]).ravel("F")
    return model.score_obs(params), -model.hessian(params), added


@pytest.mark.parametrize("design", ["plain", "clustered"])
def test_linearity_is_the_score_test_from_the_derivatives_of_statsmodels(family, design):
    frame = simulate_rows(np.random.default_rng(1), family, 200)
    scores, information, added = compute_statsmodels_derivatives(frame, family)
    inverse = np.linalg.inv(information)[added]
    step, variance = inverse @ scores.sum(axis=0), inverse[:, added]
    if design == "clustered":
        totals = pd.DataFrame(scores).groupby(frame.site).sum().to_numpy() @ inverse.T
        variance = totals.T @ totals
    analysis = build_analysis(frame, "y ~ x", family=family, **DESIGNS[design])
    result = analysis.diagnostics.get(SplineLinearity)
    assert result.df == len(added)
    assert result.check.statistic == pytest.approx(step @ np.linalg.solve(variance, step), rel=1e-3)


def test_spline_is_recommended_for_a_curve_and_resolves_it(family):
    frame = simulate_rows(np.random.default_rng(2), family, 400, 0, lambda rows: rows.x**2 - 1)
    analysis = build_analysis(frame, "y ~ x + skewed", family=family)
    (change,) = analysis.recommendations["log_linearity"]
    refit = build_analysis(frame, f"y ~ {change.value['with']} + skewed", family=family)
    assert not refit.model.parameters.aliased_indices
    assert refit.model.log_likelihood > analysis.model.log_likelihood + 10
    assert "log_linearity" not in refit.check_results.concerns


def test_clustering_is_recommended_for_shared_errors_and_resolves_them(family):
    frame = simulate_rows(np.random.default_rng(3), family, 400, shared_error_share=0.7)
    (change,) = build_analysis(frame, "y ~ x", family=family).recommendations["independence"]
    assert change.value == {"cluster": "site"}
    refit = build_analysis(frame, "y ~ x", family=family, standard_errors=change.value)
    assert refit.check_results.statuses["independence"] == "handled"


def test_hac_errors_are_recommended_for_serial_correlation_and_resolve_it(family):
    frame = simulate_rows(
        np.random.default_rng(4), family, 400, 0, lambda rows: 2 * np.sin(rows.index / 9)
    )
    (change,) = build_analysis(frame, "y ~ x", family=family).recommendations["independence"]
    refit = build_analysis(frame, "y ~ x", family=family, standard_errors=change.value)
    assert refit.check_results.statuses["independence"] == "handled"


def test_rows_grouped_by_category_have_no_serial_verdict(family):
    frame = simulate_rows(np.random.default_rng(5), family, 200)
    frame = frame.sort_values("y", key=lambda y: (y + 2) % 4)
    result = build_analysis(frame, "y ~ x", family=family).diagnostics.get(Independence)
    assert result.serial_status == "unchecked"


def test_dfbetas_approximates_a_refit_at_any_scale_of_the_weights(family):
    frame = simulate_rows(np.random.default_rng(6), family, 400)
    analysis = build_analysis(frame, "y ~ x + g", family=family)
    result = analysis.diagnostics.get(ScoreInfluence)
    refit = build_analysis(frame.drop(index=result.row_index), "y ~ x + g", family=family)
    shifts = (refit.model.coef - analysis.model.coef) / analysis.inference.coefficients.std_error
    assert result.dfbetas == pytest.approx(abs(shifts[result.coefficient_index]), rel=0.1)
    weighted = build_analysis(frame.assign(w=50.0), "y ~ x + g", family=family, weights="w")
    assert weighted.diagnostics.get(ScoreInfluence).dfbetas == pytest.approx(result.dfbetas)


@pytest.mark.parametrize("formula", ["y ~ x", "Surv(y + 1) ~ x"])
def test_mistyped_predictor_is_named_although_its_score_is_small(formula):
    frame = simulate_rows(np.random.default_rng(7), "ordinal", 200)
    frame.loc[(row_index := frame.y.eq(1).idxmax()), "x"] = 412
    options = {} if formula.startswith("Surv") else {"family": "ordinal"}
    analysis = build_analysis(frame, formula, **options)
    assert analysis.diagnostics.get(ScoreInfluence).row_index == row_index
    (change,) = analysis.recommendations["row_influence"]
    refit = build_analysis(frame, formula, exclude_rows=change.value, **options)
    assert refit.check_results.statuses["row_influence"] == "ok"


@pytest.mark.slow
def test_first_page_names_the_curved_predictor():
    frame = simulate_rows(np.random.default_rng(2), "ordinal", 400, 0, lambda rows: rows.x**2 - 1)
    report = build_test_report(frame, "y ~ x", family="ordinal", sections=["overview"])
    assert "The effect of x is curved in log odds" in extract_prose(report)


@pytest.mark.slow
@pytest.mark.parametrize("design", DESIGNS)
def test_checks_rarely_raise_a_false_alarm(family, design):
    assert (simulate_false_alarm_rates(family, design, row_count=400, repeats=60) <= 0.05).all()
