"""A refit without some rows gives them a weight of 0, and equals a fit to the other rows."""

import numpy as np
import pytest

from tests.support import build_analysis, make_random_frame

ROW_INDICES = np.array([3, 7])


@pytest.mark.parametrize("family", ["logistic", "poisson", "gamma"])
def test_refit_without_rows_equals_fit_to_remaining_rows(family):
    frame, rng = make_random_frame(1, 80), np.random.default_rng(1)
    mean = np.exp(0.4 * frame["x0"])
    responses = {
        "logistic": (rng.random(80) < mean / (1 + mean)) * 1,
        "poisson": rng.poisson(mean),
        "gamma": rng.gamma(3, mean),
    }
    frame["y"] = responses[family]
    full, expected = (
        build_analysis(rows, "y ~ x0 + x1", family=family, weights="w").model
        for rows in (frame, frame.drop(ROW_INDICES))
    )
    actual = full.refit_without_rows(ROW_INDICES)
    assert actual.coef == pytest.approx(expected.coef, rel=1e-9)
    assert actual.linear_predictor == pytest.approx(expected.linear_predictor, rel=1e-9)
    assert actual.fit_submodel([0, 1]) == pytest.approx(expected.fit_submodel([0, 1]), rel=1e-9)
