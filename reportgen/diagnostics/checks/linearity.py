"""The linearity check: RESET, squared predictors, and numeric predictors recoded as factors."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from reportgen.arrays import FloatArray
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import (
    UNTESTED,
    Check,
    Status,
    get_worst_status,
    has_testable_residuals,
)
from reportgen.diagnostics.checks.dispersion import compute_residual_variance
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable
from reportgen.inference.base import ScoreCovarianceEstimator
from reportgen.inference.covariance import Covariance
from reportgen.inference.estimates import JointTest
from reportgen.models.capabilities import get_separated_mask
from reportgen.models.glm.base import HasDeviance
from reportgen.models.qr_model import HasSumsOfSquares, QRModel

AddedColumnsTest = Callable[[float, int], Check]
"""A test of added columns, given their reduction of the Pearson residual SS and their df."""
_MAX_DISTINCT_VALUES, _MIN_FACTOR_EFFECT_SIZE = 12, 0.05
# A column is in the model's span if projection leaves less than this fraction of its SS.
_SPAN_TOLERANCE = 1e-10


@immutable
class Linearity:
    """Results of the three linearity tests."""

    reset: Check = UNTESTED  # effect size: the fraction of the error SS that the powers explain
    curvature: Check = UNTESTED  # the best squared predictor, with a Bonferroni p-value
    curved_variable: FormulaVariable | None = None
    as_factor: Check = UNTESTED  # the best numeric predictor recoded as a factor, likewise
    factor_column: str | None = None
    factor_level_count: int = 0

    name: ClassVar[str] = "linearity"

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Test the model of `diagnostics` on the scale of its link, if it has a basis."""
        model = diagnostics.model
        if diagnostics.conditional is not diagnostics:
            return cls._test_given_modes(diagnostics)
        if isinstance(model, HasDeviance):
            variance = model.dispersion * compute_residual_variance(diagnostics)
            test_added_columns = partial(_run_score_test, model, variance)
        elif not isinstance(model, HasSumsOfSquares):
            return None
        elif has_testable_residuals(model):
            test_added_columns = partial(_run_f_test, model)
        else:
            return cls()
        if estimator := diagnostics.inference.score_covariance_estimator:
            return cls(*_test_curvature(model, test_added_columns, estimator))
        return cls(
            *_test_curvature(model, test_added_columns), *_test_as_factor(model, test_added_columns)
        )

    @classmethod
    def _test_given_modes(cls, diagnostics: Diagnostics) -> Self:
        """Run conservative score tests on a mixed model, with its random effects held fixed.

        RESET is omitted: shrinkage correlates the residuals with the fitted values.
        """
        model = diagnostics.conditional.model
        if model.is_exact or not isinstance(model, QRModel):
            return cls()
        variance = diagnostics.model.dispersion
        if isinstance(model, HasDeviance):
            variance = compute_residual_variance(diagnostics.conditional)
        test = partial(_run_score_test, model, variance)
        _, curvature, variable = _test_curvature(model, test)
        return cls(UNTESTED, curvature, variable, *_test_as_factor(model, test))

    def serialize(self) -> dict[str, Any]:
        """Return the three tests, for the results JSON."""
        tests = {"reset": self.reset, "curvature": self.curvature, "levels": self.as_factor}
        return {name: check.serialize() for name, check in tests.items()}

    @property
    def status(self) -> Status:
        return get_worst_status(
            self.reset.get_status(), self.curvature.get_status(), self.as_factor.get_status()
        )


CHECK = Linearity


def _run_score_test(model: QRModel, variance: float, ss_reduction: float, df: int) -> Check:
    """Run the score test of `df` added columns. The effect size is their share of the deviance.

    Dividing by the residuals' `variance` keeps overdispersion from being reported as curvature.
    """
    if not 0 < df < model.df_residual:
        return Check()
    df_error = model.test_df if isinstance(model, HasDeviance) else None
    test = JointTest.from_wald(df, df_error, ss_reduction / variance)
    e = model.pearson_residuals
    deviance = max(model.deviance, 1e-12) if isinstance(model, HasDeviance) else float(e @ e)
    return Check(test.statistic, test.p_value, ss_reduction / deviance)


def _run_f_test(model: HasSumsOfSquares, ss_reduction: float, df: int) -> Check:
    """Run the F test of `df` added columns that reduce the SSE of `model` by `ss_reduction`."""
    if not 0 < df < model.df_residual:
        return Check()
    remaining_ss = max(model.sse - ss_reduction, 1e-16 * model.sse)
    df_error = model.df_residual - df
    test = JointTest(df, df_error, ss_reduction / df / remaining_ss * df_error)
    return Check(test.statistic, test.p_value, ss_reduction / model.sse)


def _test_curvature(
    model: QRModel,
    test_added_columns: AddedColumnsTest,
    estimate_score_covariance: ScoreCovarianceEstimator | None = None,
) -> tuple[Check, Check, FormulaVariable | None]:
    """Return Ramsey's RESET, the test of the best squared predictor, and that predictor.

    With `estimate_score_covariance`, each is a score test on that covariance.
    """
    design, weights, e = model.design, model.working_weights, model.pearson_residuals
    if np.sum(model.effects[model.basis.has_constant :] ** 2) <= 1e-20 * (e @ e):
        return Check(), Check(), None
    variables = [
        variable
        for variable in design.formula.variables
        if variable.key not in design.factors
        and design.values[variable.key].ndim == 1
        and variable.power[1] == 1
    ]
    eta = np.where(get_separated_mask(model), 0, model.linear_predictor)
    eta = (eta - eta.mean()) / (eta.std() or 1)
    first_rows = design.sample.locate(slice(0, 1000))
    centres = [
        float(design.values[variable.key][first_rows].mean())
        if model.parameters.has_constant
        else 0.0
        for variable in variables
    ]

    def build_power_columns(rows: slice) -> FloatArray:
        block = np.empty((2 + len(variables), rows.stop - rows.start))
        dataset_rows = design.sample.locate(rows)
        block[:2] = eta[rows]
        for out, variable, centre in zip(block[2:], variables, centres, strict=True):
            np.subtract(design.values[variable.key][dataset_rows], centre, out=out)
        block *= block
        block[1] *= eta[rows]
        return block if weights is None else block * np.sqrt(weights[rows])

    gram, cross, raw_ss = residualize_columns(model, build_power_columns)
    if estimate_score_covariance:
        blocks = _iter_residualized_columns(model, build_power_columns)
        covariance, df_error = estimate_score_covariance((r, b * e[r]) for r, b, _ in blocks)

    def test_columns(columns: list[int]) -> Check:
        nonzero = [column for column in columns if raw_ss[column] > 0]
        scale = np.sqrt(raw_ss[nonzero])
        scaled_gram = gram[np.ix_(nonzero, nonzero)] / np.outer(scale, scale)
        eigenvalues, eigenvectors = np.linalg.eigh(scaled_gram)
        is_independent = eigenvalues > _SPAN_TOLERANCE
        components = cross[nonzero] / scale @ eigenvectors
        ss_reduction = np.sum(components[is_independent] ** 2 / eigenvalues[is_independent])
        check = test_added_columns(float(ss_reduction), df := int(is_independent.sum()))
        if not estimate_score_covariance or np.isnan(check.p_value):
            return check
        directions = eigenvectors[:, is_independent] / scale[:, None]
        matrix = directions.T @ covariance[np.ix_(nonzero, nonzero)] @ directions
        test = Covariance(0, df_error, matrix, df_error or np.inf).test(
            np.eye(df), components[is_independent]
        )
        return replace(check, statistic=test.statistic, p_value=test.p_value)

    square_checks = [(test_columns([2 + i]), variable) for i, variable in enumerate(variables)]
    tested = [
        (check, variable) for check, variable in square_checks if not np.isnan(check.effect_size)
    ]
    best, variable = max(tested, key=lambda pair: pair[0].effect_size, default=(Check(), None))
    p_value = np.minimum(best.p_value * len(tested), 1)
    return test_columns([0, 1]), replace(best, p_value=p_value), variable


def residualize_columns(
    model: QRModel, build_columns: Callable[[slice], FloatArray]
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Project the design of `model` out of the weighted columns that `build_columns` returns.

    `build_columns` takes a slice of rows. Return the Gram matrix of the residualised columns, their
    cross-products with the Pearson residuals, and each column's sum of squares before the
    projection.
    """
    gram = cross = raw_ss = np.zeros(())
    for rows, columns, block_ss in _iter_residualized_columns(model, build_columns):
        raw_ss = raw_ss + block_ss
        gram = gram + columns @ columns.T
        cross = cross + columns @ model.pearson_residuals[rows]
    return gram, cross, raw_ss


def _iter_residualized_columns(
    model: QRModel, build_columns: Callable[[slice], FloatArray]
) -> Iterator[tuple[slice, FloatArray, FloatArray]]:
    """Yield slices of rows, their columns less the projection, and the sums of squares before."""
    projections = model.basis.project(build_columns)
    remove_absorbed = model.basis.build_demeaning_function(build_columns)
    for rows, projected in model.basis.multiply_directions(projections):
        columns = build_columns(rows)
        raw_ss = np.einsum("ij,ij->i", columns, columns)
        columns = remove_absorbed(columns, rows)
        columns -= projected
        yield rows, columns, raw_ss


def _test_as_factor(
    model: QRModel, test_added_columns: AddedColumnsTest
) -> tuple[Check, str | None, int]:
    """Test each integer predictor that has few distinct values as a factor.

    Return the check with the largest statistic, its column and its number of levels. The
    between-level sum of squares of the residuals is a lower bound on what the factor would explain,
    so the p-value is conservative.
    """
    design, candidates = model.design, []
    use_counts = Counter(
        name for variable in design.formula.variables for name in variable.expression.columns
    )
    weights = np.ones(model.n) if model.working_weights is None else model.working_weights
    for variable in design.formula.variables:
        name = variable.expression.column
        if not name or use_counts[name] > 1 or variable.key in design.factors:
            continue
        first_values = design.values[variable.key][design.sample.locate(slice(0, 200))]
        if (first_values % 1).any() or len(np.unique(first_values)) > _MAX_DISTINCT_VALUES:
            continue
        codes, distinct = pd.factorize(design.sample.get_numeric_values(name))
        df, is_integer = len(distinct) - 2, not (distinct % 1).any()
        if is_integer and 0 < df <= min(_MAX_DISTINCT_VALUES - 2, model.df_residual / 3):
            totals = np.bincount(codes, np.sqrt(weights) * model.pearson_residuals)
            level_weights = np.maximum(np.bincount(codes, weights), 1e-300)
            ss_reduction = float(np.sum(totals**2 / level_weights))
            candidates.append((test_added_columns(ss_reduction, df), name, len(distinct)))
    best, name, level_count = max(
        candidates, key=lambda item: item[0].statistic, default=(Check(), None, 0)
    )
    # A factor adds many coefficients, so it needs a larger effect size than the other tests.
    effect_size = 0.0 if best.effect_size < _MIN_FACTOR_EFFECT_SIZE else best.effect_size
    p_value = np.minimum(best.p_value * len(candidates), 1)
    return Check(best.statistic, p_value, effect_size), name, level_count
