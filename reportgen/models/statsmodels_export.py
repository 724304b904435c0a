"""The steps that every family shares in exporting a fit as a statsmodels results object."""

from typing import Any

import numpy as np
import pandas as pd

from reportgen.arrays import FloatArray
from reportgen.models.base import FittedModel


def build_export_frames(
    model: FittedModel, y: FloatArray, x: FloatArray
) -> tuple["pd.Series[float]", pd.DataFrame]:
    """Label the response `y` and design matrix `x` of `model`, and drop the aliased columns."""
    design = model.design
    index = pd.Index(design.sample.row_numbers, name="row")
    frame = pd.DataFrame(x, index, design.coefficient_names)
    response = pd.Series(y, index, name=design.formula.response.name)
    return response, frame.loc[:, np.isfinite(model.coef)]


def attach_robust_covariance(
    results: Any, model: FittedModel, vcov: FloatArray, test_df: float | None
) -> Any:
    """Give `results` the covariance `vcov` and `test_df`, if `model` has robust errors.

    It sets the attributes that statsmodels' own `get_robustcov_results` sets.
    """
    if (cov_type := model.options.cov_type).is_robust:
        finite_mask = np.isfinite(model.coef)
        results.cov_params_default = vcov[np.ix_(finite_mask, finite_mask)]
        results.cov_type = cov_type.kind
        results.cov_kwds = {"description": f"Standard errors are robust ({cov_type.kind})."}
        if test_df is not None:
            results.df_resid_inference = test_df
    return results
