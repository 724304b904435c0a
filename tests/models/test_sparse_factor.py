"""A factor with many levels gives the same results in sparse form as with dense columns."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from reportgen.models.linalg import sparse_factor
from reportgen.models.linalg.qr import compute_column_space
from reportgen.models.linear import model
from tests.parameters import mark_slow
from tests.support import build_analysis, compute_results, make_panel_frame


def iter_numbers(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iter_numbers(item)
    elif not isinstance(value, str):
        yield np.nan if value is None else value


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + C(worker) + g", {"box_cox": True, "compare": {"Less": "y ~ x + C(firm)"}}),
        ("y ~ C(worker) + female + x * g", {"weights": "w", "standard_errors": "HC3"}),
        ("y ~ female + seconds + C(worker, Sum)", {"standard_errors": "HC1"}),
        ("y ~ 0 + C(worker) + x", {"standard_errors": {"cluster": "year"}}),
        ("y ~ 0 + g + C(worker) + x", {"standard_errors": {"hac": 2}}),
        ("y ~ x + C(worker)", {"standard_errors": {"cluster": ["year", "firm"]}, "weights": "w"}),
        ("y ~ z + x + C(worker)", {"selection": {"method": "backward"}, "best_subsets": True}),
        ("y ~ C(worker)", {"standard_errors": "HC0", "exclude_rows": [3]}),
        mark_slow("y ~ x + team * half", {"standard_errors": {"cluster": "year"}}),
        mark_slow("y ~ x + team * half", {"where": "team != 'team 0' or half == 'first'"}),
        mark_slow("count ~ x + C(worker)", {"family": "poisson", "standard_errors": "HC1"}),
        mark_slow("count ~ x + team * half", {"family": "negative_binomial"}),
        mark_slow("separated ~ x + C(worker)", {"family": "poisson"}),
        ("I(count * (x < 1.5)) ~ I(x >= 1.5) + C(worker)", {"family": "poisson"}),
        mark_slow(
            "separated ~ x + C(worker)",
            {"family": "poisson", "standard_errors": {"cluster": "team"}},
        ),
        mark_slow("separated ~ x + C(worker)", {"family": "poisson", "standard_errors": "HC3"}),
    ],
)
def test_sparse_results_match_dense_results(formula, options, monkeypatch):
    frame = make_panel_frame(1, workers=22, min_rows=4).sample(frac=1, random_state=0)
    frame["seconds"] = 1.7e9 + frame.x
    frame["team"] = (frame.worker % 11).map("team {}".format)
    frame["half"] = np.where(frame.groupby("worker").cumcount() % 2, "first", "second")
    frame["count"] = 1 + np.random.default_rng(0).negative_binomial(3, 0.3, len(frame))
    frame["separated"] = frame["count"].mask(frame.worker.isin([3, 5]), 0)
    monkeypatch.setattr(model, "MAX_UNREDUCED_CELLS", 0)
    monkeypatch.setattr("reportgen.arrays._MIN_BLOCK_ROWS", 50)
    monkeypatch.setattr("reportgen.arrays._BLOCK_CELLS", 0)
    assert build_analysis(frame, formula, **options).full_model.basis.split
    sparse = compute_results(frame, formula, **options)
    monkeypatch.setattr(sparse_factor, "MIN_LEVELS", 1000)
    dense = compute_results(frame, formula, **options)
    assert json.dumps(sparse["notices"]) == json.dumps(dense["notices"])
    actual, expected = (np.array(list(iter_numbers(r)), float) for r in (sparse, dense))
    np.testing.assert_allclose(actual, expected, rtol=1e-7, atol=1e-10)


def test_wide_fit_in_blocks_of_columns_matches_one_fit():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"site": np.arange(450) % 150, "x": rng.normal(size=450)})
    frame["y"] = frame.x + rng.normal(size=450)
    analysis = build_analysis(frame, "y ~ C(site) + x")
    expected = smf.ols("y ~ C(site) + x", frame).fit()
    np.testing.assert_allclose(analysis.model.coef, expected.params, atol=1e-11)
    f_statistic, _, df = expected.compare_f_test(smf.ols("y ~ x", frame).fit())
    (test,) = analysis.inference.test_terms([[0]])
    assert (test.df, test.statistic) == (df, pytest.approx(f_statistic, rel=1e-10))


def test_separated_levels_of_a_large_factor_leave_the_other_estimates_finite():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"site": np.arange(600) % 30, "x": rng.normal(size=600)})
    frame["event"] = (rng.logistic(size=600) < frame.x / 2) * 1
    is_separated = frame.site.isin([4, 17])
    frame.loc[is_separated, "event"] = 0
    fitted = build_analysis(frame, "event ~ x + C(site)", family="logistic").full_model
    expected = smf.logit("event ~ x + C(site)", frame[~is_separated]).fit(disp=False)
    assert np.array_equal(fitted.separated_mask, is_separated)
    np.testing.assert_allclose(
        np.sort(fitted.coef[np.isfinite(fitted.coef)]), np.sort(expected.params), atol=1e-7
    )


@pytest.mark.parametrize(("row_count", "rank"), [(100, 45), (45, 45), (30, 2), (5, 1)])
def test_many_aliased_columns_are_dropped_from_left_to_right(row_count, rank):
    rng = np.random.default_rng(rank)
    weights = rng.integers(-2, 3, (rank, 90)) * (np.arange(rank)[:, None] <= np.arange(90) // 2)
    matrix = rng.normal(size=(row_count, rank)) @ weights
    ranks = [0, *(np.linalg.matrix_rank(weights[:, : i + 1]) for i in range(90))]
    span = compute_column_space(matrix, np.linalg.norm(matrix, axis=0), range(90))
    assert span.columns == np.flatnonzero(np.diff(ranks)).tolist()
    np.testing.assert_allclose(span.q @ span.r, matrix[:, span.columns], atol=1e-10)
