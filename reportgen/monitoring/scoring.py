"""Apply a baseline to new rows: their design matrix and their prediction errors."""

from dataclasses import replace

import numpy as np

from reportgen.analysis.core import Analysis
from reportgen.arrays import FloatArray, IntArray, compress_codes
from reportgen.formula.design_info import DesignInfo
from reportgen.formula.new_data import encode_rows
from reportgen.immutable import immutable
from reportgen.models.base import FittedModel
from reportgen.models.glm.base import GLMFamily
from reportgen.models.linalg.demeaning import Demeaner, FixedEffect, count_absorbed_effects
from reportgen.models.registry import get_family
from reportgen.monitoring.baseline import is_estimable
from reportgen.monitoring.records import Baseline
from reportgen.monitoring.robust_variance import get_cluster_codes

# An alert needs a minimum effect size, for which this many rows already give full power.
_MAX_CELLS, _MAX_ROWS, _ROWS_PER_COEFFICIENT = 4_000_000, 100_000, 10
# A demeaned column with less than this fraction of its norm is collinear with the absorbed factors.
_RELATIVE_TOLERANCE = 1e-9


@immutable
class ScoredRows:
    """The baseline's design matrix and prediction errors for the new rows.

    `x` and `errors` are weighted, so regressing `errors` on `x` estimates the change in the
    coefficients.
    """

    x: FloatArray
    observed: FloatArray  # the response, for each trial
    errors: FloatArray  # Pearson residuals
    error_scales: FloatArray  # converts each of `errors` to the response's units
    clusters: IntArray | None
    new_levels: dict[str, tuple[str, ...]]
    times: FloatArray | None = None
    absorbed_leverage: FloatArray | float = 0
    absorbed_rank: int = 0


def subsample_rows(rows: IntArray, coefficient_count: int) -> IntArray:
    """Return `rows`, or a reproducible sample if they are too many for `coefficient_count`."""
    max_rows = max(
        min(_MAX_CELLS // coefficient_count, _MAX_ROWS), _ROWS_PER_COEFFICIENT * coefficient_count
    )
    if len(rows) <= max_rows:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, max_rows, replace=False))


def score_rows(
    analysis: Analysis, baseline: Baseline, design_info: DesignInfo, row_indices: IntArray
) -> ScoredRows:
    """Apply `baseline` to the complete rows of `analysis` at `row_indices`.

    `design_info` is the baseline's coding. Rows that it cannot predict, such as those with a new
    factor level, are dropped.
    """
    sample, family = analysis.complete_rows.take(row_indices), get_family(baseline.family)
    is_linear = not isinstance(family, GLMFamily)
    coded = encode_rows(
        design_info, sample, response=is_linear, weights=analysis.inputs.resolved.roles.weights
    )
    usable = np.flatnonzero(coded.is_usable)
    x = coded.build_matrix(usable)
    estimable = is_estimable(baseline, x)
    usable, x = usable[estimable], x[estimable]
    weights, eta = coded.weights[usable], coded.offset[usable] + x @ np.array(baseline.coefficients)
    if isinstance(family, GLMFamily):
        observed, predicted, sqrt_weights, error_scales = _predict_glm_rows(
            analysis.model, family, baseline, row_indices[usable], eta, weights
        )
    else:
        assert coded.y is not None
        observed, predicted = coded.y[usable], eta
        sqrt_weights, error_scales = np.sqrt(weights), weights**-0.5
    new_levels: dict[str, tuple[str, ...]] = {}
    for problem in coded.problems:
        if problem.kind == "new_level":
            new_levels[problem.name] = (*new_levels.get(problem.name, ()), problem.value)
    clusters = get_cluster_codes(sample, analysis.options.cov_type) if len(usable) else None
    clusters = None if clusters is None else compress_codes(clusters[usable])
    errors = (observed - predicted) / error_scales
    times = index.get_times(sample)[usable] if (index := analysis.inputs.time_index) else None
    scored = ScoredRows(
        x * sqrt_weights[:, None], observed, errors, error_scales, clusters, new_levels, times
    )
    if (absorbed := analysis.inputs.resolved.formula.absorbed) and len(usable):
        usable_sample = sample.take(usable)
        factor_codes = [usable_sample.compute_crossed_codes(term.columns) for term in absorbed]
        return _demean_scored_rows(scored, factor_codes, sqrt_weights)
    return scored


def _predict_glm_rows(
    model: FittedModel,
    family: GLMFamily,
    baseline: Baseline,
    rows: IntArray,
    eta: FloatArray,
    weights: FloatArray,
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """Return the response, prediction, root working weight and model SD of each of `rows`."""
    design, likelihood = model.design, family.build_likelihood(baseline.theta)
    trials = 1 if design.trials is None else design.trials[rows]
    y = design.y[rows] / trials
    if design.outcomes and design.outcomes.non_event == baseline.event:
        y = 1 - y
    error_scales = np.sqrt(likelihood.compute_variance(eta) / (weights * trials))
    return (
        y,
        likelihood.link.inverse(eta),
        likelihood.link.derivative(eta) / error_scales,
        error_scales,
    )


def _demean_scored_rows(
    scored: ScoredRows, factor_codes: list[IntArray], sqrt_weights: FloatArray
) -> ScoredRows:
    """Residualise `scored` on the absorbed factors, whose effects are estimated again."""
    columns = np.vstack([scored.x.T, scored.errors]) / sqrt_weights
    fixed_effects = [FixedEffect(codes, sqrt_weights**2) for codes in factor_codes]
    projection = Demeaner(fixed_effects).project(lambda rows: columns[:, rows].copy())
    demeaned = projection.residualize(columns, slice(None)) * sqrt_weights
    demeaned[np.linalg.norm(demeaned, axis=1) <= _RELATIVE_TOLERANCE * projection.norms] = 0
    # This leverage is exact for one factor, and for several in a balanced panel.
    repeated_intercepts = (len(fixed_effects) - 1) / len(sqrt_weights)
    leverage = sum(factor.leverage for factor in fixed_effects) - repeated_intercepts
    return replace(
        scored,
        x=demeaned[:-1].T,
        errors=demeaned[-1],
        absorbed_leverage=leverage,
        absorbed_rank=count_absorbed_effects(factor_codes),
    )
