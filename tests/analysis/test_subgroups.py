"""Unadjusted and subgroup effects, against separate fits by statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from reportgen import ReportError, analyze


@pytest.fixture
def frame():
    generator, n = np.random.default_rng(3), 240
    frame = pd.DataFrame(
        {
            "arm": generator.choice(["a", "b", "c"], n),
            "sex": generator.choice(["f", "m"], n),
            "site": generator.choice(list("pqrstu"), n),
            "smoker": generator.integers(0, 2, n),
            "age": generator.uniform(30, 80, n),
            "dose": generator.uniform(1, 5, n),
        }
    )
    frame["y"] = (frame.arm == "b") * frame.age / 40 + frame.dose + generator.normal(size=n)
    frame["event"] = generator.binomial(1, 0.3 + 0.2 * (frame.arm == "b"))
    frame["count"] = generator.poisson(frame.dose)
    return frame


def assert_matches_coefficient(row, fit, name):
    assert row.estimate == pytest.approx(fit.params[name], rel=1e-5)
    assert row.std_error == pytest.approx(fit.bse[name], rel=1e-5)


def test_unadjusted_fits_use_the_rows_and_errors_of_the_model(frame):
    frame.loc[:19, "age"] = np.nan
    formula = "y ~ 0 + arm * age + log(dose) + I(dose / age)"
    rows = analyze(frame, formula, unadjusted=True, standard_errors="HC3").unadjusted
    for variable, term, name in [
        ("arm", "arm", "arm[T.c]"),
        ("age", "age", "age"),
        ("I(dose / age)", "I(dose / age)", "I(dose / age)"),
    ]:
        fit = smf.ols(f"y ~ {term}", frame.dropna()).fit(cov_type="HC3")
        assert_matches_coefficient(rows[rows.variable == variable].iloc[-1], fit, name)


def test_unadjusted_fits_keep_absorbed_factors(frame):
    rows = analyze(frame, "y ~ log(dose) + I(age > 60) | site", unadjusted=True).unadjusted
    for index, term, suffix in [(0, "np.log(dose)", ""), (1, "I(age > 60)", "[T.True]")]:
        fit = smf.ols(f"y ~ {term} + site", frame).fit()
        assert_matches_coefficient(rows.iloc[index], fit, term + suffix)


def test_unadjusted_fits_keep_the_offset(frame):
    formula = "count ~ age + sex + offset(log(dose))"
    row = analyze(frame, formula, family="poisson", unadjusted=True).unadjusted.iloc[0]
    fit = smf.poisson("count ~ age", frame, exposure=frame.dose).fit(disp=False)
    assert_matches_coefficient(row, fit, "age")
    assert row.ratio == pytest.approx(np.exp(fit.params["age"]))


def test_subgroup_effects_average_over_the_rows_that_have_the_subgroup(frame):
    frame.loc[:9, "sex"] = None
    result = analyze(frame, "y ~ arm * age", focal_predictor="arm", subgroups=["sex", "dose > 3"])
    known = frame.dropna()
    fit = smf.ols("y ~ arm * age + arm * sex", known).fit()
    test = fit.compare_f_test(smf.ols("y ~ arm * age + sex", known).fit())
    rows = result.subgroups
    for row in rows[rows.name == "sex"].itertuples():
        group = known[known.sex == row.group]
        changes = fit.predict(group.assign(arm=row.level)) - fit.predict(group.assign(arm="a"))
        assert (row.n, row.estimate) == (len(group), pytest.approx(changes.mean()))
        assert row.interaction_p_value == pytest.approx(test[1])
    counts = rows[rows.name == "dose > 3"].groupby("group").n.first().to_dict()
    assert counts == {"FALSE": (frame.dose <= 3).sum(), "TRUE": (frame.dose > 3).sum()}


def test_subgroup_may_be_an_absorbed_factor(frame):
    rows = analyze(frame, "y ~ arm | site", focal_predictor="arm", subgroups="site").subgroups
    assert_matches_coefficient(rows.iloc[0], smf.ols("y ~ arm * site", frame).fit(), "arm[T.b]")


def test_absorbed_focal_predictor_is_an_error(frame):
    frame["treated"] = frame.site.isin(list("pqr")).astype(int)
    with pytest.raises(ReportError, match="absorbed factors determine"):
        analyze(frame, "y ~ treated * smoker | site", focal_predictor="treated", subgroups="sex")


def test_level_that_a_group_lacks_is_not_estimated(frame):
    frame = frame[(frame.sex == "f") | (frame.arm != "c")]
    rows = analyze(frame, "y ~ arm", focal_predictor="arm", subgroups="sex").subgroups
    assert rows.estimate.isna().tolist() == [False, False, False, True]


def test_subgroup_with_one_group_has_no_interaction_test(frame):
    rows = analyze(frame, "y ~ arm", focal_predictor="arm", subgroups="age > 200").subgroups
    assert rows.interaction_p_value.isna().all()
    assert_matches_coefficient(rows.iloc[0], smf.ols("y ~ arm", frame).fit(), "arm[T.b]")


@pytest.mark.parametrize(
    ("focal", "subgroup", "expected"),
    [
        (None, "sex", "needs `focal_predictor`"),
        ("arm", "arm", "defined by the focal predictor"),
        ("arm", "y > 2", "defined by the response"),
        ("arm", "age", "Write a condition"),
        ("arm", "dose", "subgroup"),
        ("arm", "sexx", "unknown column"),
    ],
)
def test_invalid_subgroup_is_an_error(frame, focal, subgroup, expected):
    with pytest.raises(ReportError, match=expected):
        analyze(frame, "y ~ arm + age", focal_predictor=focal, subgroups=[subgroup])


def test_report_has_the_tables_and_the_forest_plot(frame, tmp_path):
    options = {"focal_predictor": "arm", "subgroups": "sex", "unadjusted": True}
    analyze(frame, "y ~ arm + age", sections="effects", **options).save(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text()
    assert "Unadjusted and adjusted effects on y" in text
    assert "Effect of arm on y by subgroup" in text
    assert "Effect of arm on y by subgroup, with 95% confidence intervals" in text
