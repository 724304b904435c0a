"""Submodels that are fitted together, or skipped by a search, against a refit of each."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from reportgen.analysis.selection import refitting
from reportgen.models.glm.submodels import compute_submodel_deviances
from tests.support import build_analysis

NAMES = [f"x{i}" for i in range(9)]
FORMULA = f"y ~ {' + '.join(NAMES)}"


def simulate_frame(family, row_count=600):
    """Return a frame in which x0 has a strong effect, x1 a weak one, and the others none."""
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.normal(size=(row_count, 9)), columns=NAMES)
    eta = 1.5 * frame.x0 + 0.2 * frame.x1
    responses = {
        "logistic": (rng.logistic(size=row_count) < eta) * 1,
        "poisson": rng.poisson(np.exp(eta)),
        "gamma": rng.gamma(3, np.exp(eta)),
    }
    return frame.assign(y=responses[family], g=rng.choice(list("abc"), row_count))


@pytest.mark.parametrize(
    ("family", "reference_family"),
    [
        ("logistic", sm.families.Binomial()),
        ("poisson", sm.families.Poisson()),
        ("gamma", sm.families.Gamma(sm.families.links.Log())),
    ],
)
def test_submodel_deviances_match_statsmodels(family, reference_family):
    frame = simulate_frame(family)
    model = build_analysis(frame, FORMULA, family=family).full_model
    matrix = sm.add_constant(frame[NAMES])
    expected = np.array(
        [
            sm.GLM(frame.y, matrix.drop(columns=name), reference_family).fit(tol=1e-12).deviance
            for name in NAMES
        ]
    )
    restrictions = model.linear_map.find_term_directions([[i] for i in range(9)])
    is_converged = np.isfinite(compute_submodel_deviances(model, restrictions))
    assert is_converged.sum() >= 7
    column_sets = [[j for j in range(10) if j != i] for i in range(1, 10)]
    model.prefit_submodels(column_sets)
    actual = [model.fit_submodel(columns)[1] for columns in column_sets]
    np.testing.assert_allclose(actual, expected, rtol=1e-11)


@pytest.mark.slow
@pytest.mark.parametrize(
    "selection", [{"method": "backward", "criterion": "aicc"}, {"method": "forward"}]
)
def test_screened_selection_takes_the_path_of_the_exhaustive_search(selection, monkeypatch):
    frame = simulate_frame("logistic", 150)

    def list_stages():
        path = build_analysis(
            frame, f"{FORMULA} + g", family="logistic", alpha=0.5, selection=selection
        ).selection
        return [stage.terms for stage in path.stages]

    actual = list_stages()
    monkeypatch.setattr(refitting, "_REFITS_PER_DF", len(NAMES))
    assert len(actual) > 3
    assert actual == list_stages()
