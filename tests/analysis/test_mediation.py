"""Mediation: products of R's lm coefficients, brute-force resampling, and the report."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import reportgen
from reportgen.document.plots import Figure
from reportgen.render.figures.drawing import render_figure
from tests.support import (
    ROOT,
    assert_contains,
    build_analysis,
    build_test_report,
    capture_error_message,
    compute_results,
    extract_field,
    extract_prose,
    load_sample_frame,
    make_panel_frame,
)

EXPECTED = json.loads((ROOT / "tests/reference/mediation.json").read_text())
CASES = {
    "parallel": ("y ~ x + z + v + u", ["z", "v"], {}),
    "serial": ("y ~ x + z + v", ["z", "v ~ x + z"], {}),
    "first_stage": ("y ~ x + z", ["z ~ x * u"], {}),
    "first_stage_and_direct": ("y ~ x * u + z", ["z"], {}),
    "second_stage": ("y ~ x + z * h", ["z ~ x"], {}),
    "factor": ("y ~ g + log(z)", ["z"], {"focal_predictor": "g", "weights": "w"}),
}


def compute_mediation(frame, formula, mediators, **options):
    options = {"focal_predictor": "x", "mediators": mediators} | options
    return compute_results(frame, formula, **options)["mediation"]


def simulate_mediation(rng, row_count):
    """Return x, m and y, with an indirect effect of 0.2."""
    x = rng.normal(size=row_count)
    m = 0.5 * x + rng.normal(size=row_count)
    return pd.DataFrame({"x": x, "m": m, "y": 0.3 * x + 0.4 * m + rng.normal(size=row_count)})


def multiply_slopes(x, m, y):
    b = np.linalg.lstsq(np.column_stack([np.ones(len(x)), x, m]), y)[0][2]
    return np.polyfit(x, m, 1)[0] * b


@pytest.mark.parametrize("name", CASES)
def test_effects_match_lm(name):
    formula, mediators, options = CASES[name]
    actual = compute_mediation(load_sample_frame(), formula, mediators, **options)
    assert_contains(actual, EXPECTED[name])


def test_equations_share_their_rows_and_resamples():
    frame = simulate_mediation(np.random.default_rng(1), 50)
    (effect,) = compute_mediation(
        pd.concat([frame, pd.DataFrame({"x": [2.5], "m": [-2.5]})]), "y ~ x + m", ["m"]
    )["indirect"]
    resamples = np.random.default_rng(1).integers(50, size=(5000, 50))
    products = np.sort([multiply_slopes(*frame.to_numpy()[rows].T) for rows in resamples])
    assert [effect["ci_low"], effect["ci_high"]] == pytest.approx(products[[124, -125]])
    assert effect["std_error"] == pytest.approx(products.std(ddof=1))


@pytest.mark.slow
def test_bca_limits_match_scipy():
    frame = simulate_mediation(np.random.default_rng(2), 60)
    settings = {"interval": "bca", "resamples": 20_000}
    (effect,) = compute_mediation(frame, "y ~ x + m", ["m"], bootstrap=settings)["indirect"]
    low, high = stats.bootstrap(
        frame.to_numpy().T, multiply_slopes, paired=True, n_resamples=10_000, random_state=1
    ).confidence_interval
    assert [effect["ci_low"], effect["ci_high"]] == pytest.approx(
        [low, high], abs=0.04 * (high - low)
    )


@pytest.mark.slow
def test_absorbed_effects_match_dummies_when_clusters_are_resampled():
    frame = make_panel_frame(3, workers=30, min_rows=4)
    options = {"standard_errors": {"cluster": "worker"}, "bootstrap": {"resamples": 200}}
    absorbed, dummies = (
        compute_mediation(frame, formula, ["z"], **options)["indirect"]
        for formula in ("y ~ x + z | year", "y ~ x + z + C(year)")
    )
    assert_contains(absorbed, dummies, 1e-6)


def test_total_is_a_resampled_sum_when_the_covariates_differ():
    result = compute_mediation(load_sample_frame(), "y ~ x + z + u", ["z ~ x + k"])
    (indirect,), (direct,), (total,) = result["indirect"], result["direct"], result["total"]
    assert total["estimate"] == pytest.approx(indirect["estimate"] + direct["estimate"])
    assert (direct["df"], total["df"]) == (66, None)


def test_moderator_of_both_stages_has_configured_values_and_no_index():
    variables = {"u": {"at": [-1, 2]}}
    result = compute_mediation(
        load_sample_frame(), "y ~ x + z * u", ["z ~ x * u"], variables=variables
    )
    assert extract_field(result["indirect"], "at") == [{"u": -1}, {"u": 2}]
    assert result["moderation_index"] == []


def test_report_leads_with_the_indirect_effect_and_draws_the_paths():
    frame = simulate_mediation(np.random.default_rng(4), 200)
    options = {"focal_predictor": "x", "mediators": "m"}
    report = build_test_report(frame, "y ~ x + m", style="apa", **options)
    prose = extract_prose(report)
    assert prose.startswith("For each increase of 1 in x, the indirect effect on y through m is ")
    assert (
        f"was significant, b = {multiply_slopes(*frame.to_numpy().T):.2f}, 95% bootstrap" in prose
    )
    assert "nothing outside the models confounds" in prose
    figure = next(block for block in report.iter_blocks() if isinstance(block, Figure))
    (diagram,) = figure.panels[0].layers
    assert [(arrow.source, arrow.target) for arrow in diagram.arrows] == [(0, 1), (0, 2), (1, 2)]
    assert float(diagram.arrows[0].lines[0].rstrip("*")) == pytest.approx(
        np.polyfit(frame.x, frame.m, 1)[0], abs=0.005
    )
    assert render_figure(figure, "svg").startswith(b"<?xml")
    effects = reportgen.analyze(frame, "y ~ x + m", **options).mediation.effect
    assert list(effects) == ["indirect", "total_indirect", "direct", "total"]


@pytest.mark.parametrize(
    ("formula", "mediators", "options", "expected"),
    [
        ("y ~ x + z", ["z"], {"focal_predictor": None}, "needs `focal_predictor`"),
        ("y ~ x", ["z"], {}, "is not a predictor in the formula"),
        ("y ~ x", ["z ~ x"], {}, "predicts neither y nor a later mediator"),
        ("y ~ x + z", ["z", "z"], {}, "listed twice"),
        ("y ~ x + z", ["x ~ z"], {}, "cannot be a mediator"),
        ("y ~ x + z", ["z ~ x + y"], {}, "uses y, which comes after it"),
        ("y ~ x + z + v", ["z ~ x + v", "v"], {}, "uses v, which comes after it"),
        ("y ~ x + z", ["z ~ u"], {}, "has neither x nor an earlier mediator"),
        ("y ~ x * z", ["z"], {}, "x interacts with z"),
        ("y ~ x + z + z^2", ["z"], {}, "does not give one slope"),
        ("y ~ x + z", ["z ~ log(x)"], {}, "does not give one slope"),
        ("y ~ x + h", ["h"], {}, "must be numeric"),
        ("y ~ x + g", ["g"], {}, "must be numeric"),
        ("h ~ x + z", ["z"], {}, "needs a linear model"),
        ("y ~ x + z", ["z"], {"standard_errors": {"hac": 1}}, "with this `standard_errors`"),
    ],
)
def test_unsupported_model_is_refused(formula, mediators, options, expected):
    options = {"focal_predictor": "x", "mediators": mediators} | options
    assert expected in capture_error_message(load_sample_frame(), formula, **options)


@pytest.mark.slow
def test_indirect_intervals_cover():
    rng, covered = np.random.default_rng(5), []
    for _ in range(120):
        frame = simulate_mediation(rng, 100)
        options = {"focal_predictor": "x", "mediators": "m", "bootstrap": {"resamples": 599}}
        estimates = build_analysis(frame, "y ~ x + m", **options).mediation.indirect[0].estimates
        covered.append(estimates.ci_low[0] < 0.2 < estimates.ci_high[0])
    assert 0.9 < np.mean(covered) < 0.995
