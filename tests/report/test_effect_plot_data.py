"""The data in effect plots, against statsmodels and pandas."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from reportgen.document.plots import Figure, Line, Points
from tests.support import build_test_report, load_sample_frame

FRAME = load_sample_frame()


def get_figures(frame, formula, **options):
    blocks = build_test_report(frame, formula, **options).iter_blocks()
    return {block.name: block for block in blocks if isinstance(block, Figure)}


def get_layers(panel, layer_type, role):
    return [layer for layer in panel.layers if isinstance(layer, layer_type) and layer.role == role]


@pytest.mark.parametrize(
    ("formula", "inverse"), [("y ~ x", np.asarray), ("np.log(y) ~ np.log(x)", np.exp)]
)
def test_one_predictor_has_raw_points_and_prediction_limits(formula, inverse):
    figures = get_figures(FRAME, formula.replace("np.", ""))
    (panel,) = figures["main-effects"].panels
    (points,) = get_layers(panel, Points, "background")
    assert np.column_stack([points.x, points.y]) == pytest.approx(FRAME[["x", "y"]].to_numpy())
    low, high = get_layers(panel, Line, "limit")
    prediction = smf.ols(formula, FRAME).fit().get_prediction(pd.DataFrame({"x": low.x}))
    assert np.column_stack([low.y, high.y]) == pytest.approx(inverse(prediction.conf_int(obs=True)))
    assert not {"scatterplots", "fitted-effects"} & set(figures)


def test_points_are_partial_residuals_with_several_predictors():
    fit = smf.ols("y ~ x + z", FRAME).fit()
    panel = get_figures(FRAME, "y ~ x + z")["main-effects"].panels[0]
    (points,) = get_layers(panel, Points, "background")
    expected = FRAME.y - fit.params["z"] * (FRAME.z - FRAME.z.mean())
    assert points.y == pytest.approx(expected.to_numpy())
    assert not get_layers(panel, Line, "limit")


def test_factor_under_a_link_shows_observed_shares():
    frame = FRAME.assign(event=(FRAME.u > FRAME.u.median()).astype(int))
    figures = get_figures(frame, "event ~ g + z", family="logistic", sections="effects")
    (points,) = get_layers(figures["fitted-effects"].panels[0], Points, "summary")
    assert points.y == pytest.approx(frame.groupby("g").event.mean().to_numpy())


def test_each_predictor_has_one_effect_panel():
    figures = get_figures(FRAME, "y ~ x + z + u + g + h")
    names = [p.name for name in ("main-effects", "fitted-effects") for p in figures[name].panels]
    assert sorted(names) == ["g", "h", "u", "x", "z"]
