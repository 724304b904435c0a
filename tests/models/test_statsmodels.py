"""statsmodels as the engine of a linear fit, and the export of its results."""

import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.regression.linear_model import OLS

import reportgen
from tests.support import (
    build_test_report,
    extract_prose,
    load_sample_frame,
)

DATA = load_sample_frame()


@pytest.mark.parametrize(
    ("max_cells", "row_count", "phrase"), [(10**6, 70, "the rows"), (0, 4, "that")]
)
def test_statsmodels_fits_the_rows_unless_the_table_is_large(
    max_cells, row_count, phrase, monkeypatch
):
    shapes, fit = [], OLS.fit
    monkeypatch.setattr("reportgen.models.linear.model.MAX_UNREDUCED_CELLS", max_cells)
    monkeypatch.setattr(OLS, "fit", lambda self: shapes.append(self.exog.shape) or fit(self))
    reportgen.analyze(DATA, "y ~ x + z")
    assert set(shapes) == {(row_count, 3)}
    assert f"statsmodels fitted {phrase}" in extract_prose(
        build_test_report(DATA, "y ~ x + z", sections="methods")
    )


@pytest.mark.parametrize(
    ("options", "fit_options"),
    [
        ({}, {}),
        ({"weights": "w"}, {}),
        ({"standard_errors": "HC3"}, {"cov_type": "HC3"}),
        (
            {"standard_errors": {"cluster": "site"}},
            {"cov_type": "cluster", "cov_kwds": {"groups": DATA["site"].factorize()[0]}},
        ),
    ],
)
def test_exported_model_matches_a_statsmodels_fit(options, fit_options):
    result = reportgen.analyze(DATA, "y ~ h + x + z", **options)
    exported = result.to_statsmodels()
    model = smf.wls("y ~ h + x + z", DATA, weights=DATA["w"] if "weights" in options else 1.0)
    reference = model.fit(use_t=True, **fit_options)
    assert list(exported.params.index) == ["Intercept", "h[q]", "x", "z"]
    for name in ("params", "bse", "pvalues", "resid", "rsquared_adj", "fvalue", "aic", "HC1_se"):
        assert_allclose(getattr(exported, name), getattr(reference, name), rtol=1e-8, err_msg=name)
    assert_allclose(result.covariance, reference.cov_params(), rtol=1e-8)
    assert "h[q]" in str(exported.summary())
    assert exported.t_test("x = z").pvalue == pytest.approx(reference.t_test("x = z").pvalue)


def test_exported_model_keeps_precision_and_omits_aliased_columns():
    frame = DATA.assign(t=DATA["x"] + 2000, copy=DATA["z"])
    result = reportgen.analyze(frame, "y ~ t + t^2 + t^3 + z + copy")
    exported = result.to_statsmodels()
    assert_allclose(exported.bse, result.coefficients["std_error"].dropna(), rtol=1e-5)
    assert_allclose(exported.get_influence().hat_matrix_diag, result.rows["leverage"], atol=1e-5)
