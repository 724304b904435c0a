"""The confirmation of an interaction that the model omits."""

import numpy as np
import statsmodels.formula.api as smf

from reportgen.analysis.focal.effect_modification import run_modification_tests
from tests.benchmarks.effect_modification import simulate_trial
from tests.support import build_analysis


def test_likelihood_ratio_alone_does_not_confirm_an_interaction():
    frame = simulate_trial(np.random.default_rng(42), "logistic")
    analysis = build_analysis(frame, "y ~ arm + region", focal_predictor="arm", family="logistic")
    (result,) = run_modification_tests(analysis.effects)
    wald_tests = smf.logit("y ~ arm * region", frame).fit(disp=False).wald_test_terms(scalar=True)
    assert result.adjusted_p_value < 0.05 < wald_tests.table.pvalue["arm:region"]
    assert not result.is_confirmed
