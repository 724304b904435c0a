"""The data in each figure's layers, compared with an independent least-squares fit."""

from functools import cache

import numpy as np
import pytest
from scipy import stats

from reportgen.document.plots import (
    Bars,
    Density,
    Figure,
    Intervals,
    Labels,
    Line,
    Points,
    ReferenceLine,
)
from tests.support import build_test_report, make_random_frame

FRAME = make_random_frame(3, 40, columns=2)
FRAME.loc[6, "y"] += 7
FORMULA = "y ~ x0 + x1 + g"


def build_design_matrix(frame):
    return np.column_stack(
        [np.ones(len(frame)), frame.x0, frame.x1, frame.g == "b", frame.g == "c"]
    )


def compute_residuals(x, y):
    return y - x @ np.linalg.lstsq(x, y)[0]


X, Y = build_design_matrix(FRAME), FRAME.y.to_numpy()
E = compute_residuals(X, Y)
N, DF = len(Y), len(Y) - X.shape[1]
ROWS = np.arange(1, N + 1)
LEVERAGE = np.diag(X @ np.linalg.pinv(X))
STANDARDISED = E / np.sqrt(E @ E / DF * (1 - LEVERAGE))


def build_figures(frame, **options):
    report = build_test_report(frame, FORMULA, **options)
    return {block.name: block for block in report.iter_blocks() if isinstance(block, Figure)}


@cache
def get_default_figures():
    return build_figures(FRAME)


def get_layers(panel, layer_type):
    return [layer for layer in panel.layers if isinstance(layer, layer_type)]


def assert_points(panel, x, y):
    """Assert that `panel` plots exactly the points (`x`, `y`), in any order, flagged or not."""
    plotted = np.vstack([np.column_stack([p.x, p.y]) for p in get_layers(panel, Points)])
    plotted = plotted[np.argsort(plotted[:, 1])]
    if panel.x.categories:
        assert [panel.x.categories[round(position)] for position in plotted[:, 0]] == list(
            np.array(x)[np.argsort(y)]
        )
    else:
        assert plotted[:, 0] == pytest.approx(np.array(x)[np.argsort(y)], abs=1e-5)
    assert plotted[:, 1] == pytest.approx(np.sort(y), abs=1e-5)


def has_straight_line(panel, intercept, slope):
    straight_lines = (line for line in get_layers(panel, Line) if line.role != "smooth")
    return any(
        line.y == pytest.approx(intercept + slope * line.x, abs=1e-5) for line in straight_lines
    )


@pytest.mark.parametrize(("name", "y"), [("scatterplots", Y), ("residuals-by-predictor", E)])
def test_predictor_panels_plot_every_row(name, y):
    panels = get_default_figures()[name].panels
    assert [panel.x.label for panel in panels] == ["x0", "x1", "g"]
    for panel in panels:
        assert_points(panel, FRAME[panel.x.label], y)


def test_residual_panels_use_fitted_values_and_row_numbers():
    fitted, by_row = get_default_figures()["residuals"].panels
    assert_points(fitted, Y - E, E)
    assert_points(by_row, ROWS, E)
    assert (fitted.x.label, fitted.y.label) == ("Fitted value", "Residual")
    assert 0 in [line.y for line in get_layers(fitted, ReferenceLine)]


def test_residual_panel_plots_weighted_residuals():
    sqrt_weights = np.sqrt(FRAME.w.to_numpy())
    weighted = compute_residuals(X * sqrt_weights[:, None], Y * sqrt_weights)
    fitted, _ = build_figures(FRAME, weights="w")["residuals"].panels
    assert_points(fitted, Y - weighted / sqrt_weights, weighted)


def test_outlier_is_flagged_and_labelled_at_its_coordinates():
    _, by_row = get_default_figures()["residuals"].panels
    (flagged,) = (points for points in get_layers(by_row, Points) if points.flagged)
    assert set(flagged.x) == set(ROWS[(abs(STANDARDISED) > 2) | (LEVERAGE > 3 * 5 / N)])
    (labels,) = get_layers(by_row, Labels)
    assert (labels.texts[0], labels.x[0], labels.y[0]) == ("7", 7, pytest.approx(E[6]))


def test_qq_plot_and_histogram_match_residuals():
    normal, histogram = get_default_figures()["residual-distribution"].panels
    assert_points(normal, stats.norm.ppf((ROWS - 0.3) / (N + 0.4)), np.sort(E))
    assert has_straight_line(normal, 0, E.std(ddof=1))
    (bars,) = get_layers(histogram, Bars)
    assert bars.edges == pytest.approx(np.linspace(E.min(), E.max(), len(bars.edges)))
    assert list(bars.heights) == list(np.histogram(E, len(bars.heights))[0])


def test_influence_figure_matches_leverage_and_cooks_distance():
    leverage, distance = get_default_figures()["influence"].panels
    assert_points(leverage, LEVERAGE, STANDARDISED)
    assert {(g.x, g.y) for g in get_layers(leverage, ReferenceLine)} == {
        (None, -2),
        (None, 2),
        (15 / N, None),
    }
    leave_one_out_coefs = (
        np.linalg.lstsq(np.delete(X, i, 0), np.delete(Y, i))[0] for i in range(N)
    )
    shifts = np.array([np.sum((X @ b - (Y - E)) ** 2) for b in leave_one_out_coefs])
    assert_points(distance, ROWS, shifts / (5 * E @ E / DF))


def test_added_variable_plots_match_partial_residuals():
    panels = get_default_figures()["added-variables"].panels
    assert len(panels) == 2
    for i, panel in enumerate(panels, 1):
        others = np.delete(X, i, 1)
        assert_points(panel, compute_residuals(others, X[:, i]), compute_residuals(others, Y))
        assert has_straight_line(panel, 0, np.linalg.lstsq(X, Y)[0][i])


def test_coefficient_plot_matches_standardised_intervals():
    (panel,) = get_default_figures()["coefficient-plot"].panels
    (plotted,) = get_layers(panel, Intervals)
    scale = X.std(axis=0) / Y.std()
    beta = np.linalg.lstsq(X, Y)[0] * scale
    half_width = (
        stats.t.ppf(0.975, DF) * np.sqrt(np.diag(np.linalg.inv(X.T @ X)) * (E @ E) / DF) * scale
    )
    assert [panel.y.categories[round(position)] for position in plotted.position[:2]] == [
        "x0",
        "x1",
    ]
    actual = np.array([plotted.low, plotted.estimate, plotted.high])
    assert actual == pytest.approx(
        np.array([beta - half_width, beta, beta + half_width])[:, 1 : 1 + actual.shape[1]]
    )


def test_box_cox_plot_matches_profile_likelihood():
    y = np.exp(Y / 4)
    (panel,) = build_figures(FRAME.assign(y=y), box_cox=True)["box-cox"].panels
    (curve,) = get_layers(panel, Line)

    def compute_log_likelihood(power):
        e = compute_residuals(X, stats.boxcox(y, power))
        return -N / 2 * np.log(e @ e) + (power - 1) * np.log(y).sum()

    maximum = max(map(compute_log_likelihood, np.linspace(-2, 2, 801)))
    assert curve.y == pytest.approx(
        [compute_log_likelihood(power) - maximum for power in curve.x], abs=1e-3
    )
    cutoff = -stats.chi2.ppf(0.95, 1) / 2
    for line in get_layers(panel, ReferenceLine):
        height = line.y if line.x is None else compute_log_likelihood(line.x) - maximum
        assert height == pytest.approx(cutoff, abs=1e-2)


def test_large_sample_is_plotted_as_2d_histogram():
    frame = make_random_frame(1, 3000, columns=2)
    y = frame.y.to_numpy()
    e = compute_residuals(build_design_matrix(frame), y)
    fitted, _ = build_figures(frame)["residuals"].panels
    (density,) = get_layers(fitted, Density)
    assert density.x_range == pytest.approx(((y - e).min(), (y - e).max()))
    assert density.y_range == pytest.approx((e.min(), e.max()))
    counts = np.histogram2d(e, y - e, density.counts.shape)[0]
    assert density.counts.sum() == 3000
    assert np.abs(density.counts - counts).sum() < 20  # a point on a bin edge may go in either bin
