"""Each size that can make a feature's time or memory excessive is refused beyond its limit."""

import numpy as np
import pandas as pd
import pytest

from tests.support import capture_error_message

ROW_COUNT = 240
NAMES = [f"x{i}" for i in range(201)]
FOCAL = {"focal_predictor": "arm"}


def join_names(count):
    return " + ".join(NAMES[:count])


@pytest.fixture(scope="module")
def frame():
    rng, indices = np.random.default_rng(0), np.arange(ROW_COUNT)
    return pd.DataFrame(rng.normal(size=(ROW_COUNT, len(NAMES))), columns=NAMES).assign(
        y=rng.normal(size=ROW_COUNT),
        arm=rng.choice(["control", "treated"], ROW_COUNT),
        site=[f"site {i % 40}" for i in indices],
        subject=indices // 40,
        score=indices % 60,
        incomplete_site=lambda f: f.site.mask(indices < 5),
        incomplete_dose=lambda f: f.x1.mask(indices < 5),
    )


@pytest.mark.parametrize(
    ("formula", "options", "expected"),
    [
        ("y ~ arm", {"bootstrap": {"resamples": 100_001}}, "100000"),
        ("y ~ arm", {"imputation": {"count": 1_001}}, "1000"),
        ("y ~ incomplete_site", {"imputation": True}, "40 levels, and at most 30"),
        (
            "y ~ arm",
            {**FOCAL, "subgroups": [f"{name} > 0" for name in NAMES[:101]]},
            "101 items, over the limit of 100",
        ),
        ("y ~ arm", {**FOCAL, "subgroups": "site"}, "40 groups, over the limit of 30"),
        ("y ~ arm", {**FOCAL, "mediators": NAMES[:11]}, "the limit is 10 mediators"),
        ("score ~ arm", {"family": "ordinal"}, "limit of 50 categories"),
        ("score ~ arm", {"family": "multinomial"}, "limit of 50 categories"),
        (
            f"site ~ {join_names(60)}",
            {"family": "multinomial"},
            "limits of 2,000 parameters",
        ),
        ("y ~ x0 + (site | subject)", {}, "40 effects for each group, over the limit of 30"),
        ("y ~ x0", {"repeated": {"subject": "subject", "time": "site"}}, "takes at most 20"),
        (
            "y ~ arm",
            {"optimize": dict.fromkeys(NAMES[:31], "maximize")},
            "31 goals, over the limit of 30",
        ),
        (f"y ~ {join_names(31)}", {"optimize": {"y": "maximize"}}, "1 to 30 predictors"),
        (
            "y ~ x0",
            {"inverse_prediction": {"for": "x0", "response": list(range(2_001))}},
            "2000",
        ),
        ("y ~ lag(x0, 100001)", {"time": "x1"}, "from 1 to 100,000"),
        (f"{', '.join(['y'] * 2_001)} ~ arm", {}, "2,001 responses, over the limit of 2,000"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_size_beyond_the_limit_is_refused(frame, formula, options, expected):
    columns = [name for name in frame if name in f"{formula} {options}"]
    assert expected in capture_error_message(frame[columns], formula, **options)


def test_too_many_incomplete_columns_are_refused(frame):
    incomplete = frame[NAMES].mask(np.eye(ROW_COUNT, len(NAMES), dtype=bool)).assign(y=frame.y)
    message = capture_error_message(incomplete, "y ~ .", imputation=True)
    assert "201 columns have missing values, over the limit of 200" in message


@pytest.mark.parametrize(
    ("constant", "formula", "options", "expected"),
    [
        (
            "models.mixed.groupings.MAX_CROSSED_EFFECTS",
            "y ~ x0 + (1 | site) + (1 | subject)",
            {},
            "6 random effects, over the limit of 1",
        ),
        (
            "models.glmm.precision.MAX_COMPACT_CELLS",
            "arm ~ x0 + (1 | site) + (1 | subject)",
            {"family": "logistic"},
            "limit of 1 pairs",
        ),
        (
            "inference.bootstrap_resamples.MAX_RESAMPLED_ROWS",
            "y ~ x0",
            {"bootstrap": True},
            "5,000 resamples of 240 rows and 2 coefficients pass the limit",
        ),
        (
            "imputation.chain.MAX_CELLS",
            "y ~ incomplete_dose",
            {"imputation": True},
            "limit of 1 cells for `imputation`",
        ),
        ("models.cox.model.MAX_CELLS", "Surv(score, x1 > 0) ~ x0", {}, "limit of 1 cells"),
        (
            "models.iv.model.MAX_ENDOGENOUS_COLUMNS",
            "y ~ arm | x0 + x1 ~ x2 + x3",
            {},
            "2 columns are instrumented, over the limit of 1",
        ),
        (
            "analysis.importance.relative_importance.MAX_COLUMNS",
            "y ~ x0 + x1",
            {"importance": True},
            "at most 1 coefficients",
        ),
        (
            "analysis.validation.folds.MAX_FOLDS",
            "y ~ x0",
            {"validate": {"folds": 2}},
            "2 folds exceed the limit of 1",
        ),
    ],
)
def test_size_beyond_a_lowered_limit_is_refused(
    frame, constant, formula, options, expected, monkeypatch
):
    monkeypatch.setattr(f"reportgen.{constant}", 1)
    columns = [name for name in frame if name in f"{formula} {options}"]
    assert expected in capture_error_message(frame[columns], formula, **options)
