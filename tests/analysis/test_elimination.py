"""Updating a submodel's dual basis gives the same result as refitting it from the data."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.parameters import limit_examples
from tests.support import build_analysis, make_random_frame


@limit_examples(12)
@given(
    st.integers(0, 1000),
    st.sampled_from(["classical", "HC3", {"cluster": "site"}, {"hac": 2}]),
    st.sampled_from(["x2 + x3", "x2 + near", "x2 + x3 + both"]),
)
def test_backward_elimination_matches_refits(seed, errors, extra_terms):
    frame, rng = make_random_frame(seed, 60, 5), np.random.default_rng(seed)
    frame = frame.assign(y=frame.x0 + rng.normal(size=60), site=np.arange(60) % 12)
    frame = frame.assign(near=frame.x2 + 1e-7 * frame.x3, both=frame.x2 + frame.x3)
    options = {"standard_errors": errors, "weights": "w", "selection": {"method": "backward"}}
    analysis = build_analysis(frame, f"y ~ x0 + x1 + g + x4 + {extra_terms}", **options)
    path, names = analysis.selection, [term.name for term in analysis.design.formula.terms]
    del options["selection"]
    for stage, step, summary in zip(path.stages, [*path.steps, None], path.summaries, strict=True):
        refit = build_analysis(
            frame, "y ~ 1" + "".join(f" + {names[i]}" for i in stage.terms), **options
        )
        tests = refit.diagnostics.inference.test_terms([[i] for i in range(len(stage.terms))])
        max_p_value = max((test.p_value for test in tests if test.df), default=0)
        assert (
            step.test.p_value == pytest.approx(max_p_value, 1e-5) if step else max_p_value <= 0.05
        )
        assert summary["press"] == pytest.approx(refit.diagnostics.summary["press"], 1e-6)
