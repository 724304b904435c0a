"""What a batch's index shows of a report's latest rows."""

import math

import numpy as np

from reportgen.analysis.core import Analysis
from reportgen.arrays import FloatArray
from reportgen.document.snapshot import RecentMeans, Timeline
from reportgen.formula.design_info import DesignInfo
from reportgen.models.capabilities import HasResiduals
from reportgen.monitoring.records import Baseline, MeanShiftTest
from reportgen.monitoring.scoring import score_rows, subsample_rows

_CHART_TIMES = 28
_MAX_EXPONENT = 200


def build_timeline(analysis: Analysis, fixed_baseline: Baseline | None) -> Timeline | None:
    """Return the last time of `analysis` and its latest mean errors; None without `time`.

    The errors are those of `fixed_baseline`, if there is one, and otherwise the fit's residuals.
    """
    if (index := analysis.inputs.time_index) is None:
        return None
    rows, model = analysis.complete_rows, analysis.model
    times = index.get_times(rows)
    start = np.unique(times)[-_CHART_TIMES:][0]
    mean_errors: tuple[float, ...] = ()
    if fixed_baseline and fixed_baseline.error_distribution:
        indices = subsample_rows(np.flatnonzero(times >= start), len(fixed_baseline.coefficients))
        design_info = DesignInfo.from_dict(fixed_baseline.recipe)
        scored = score_rows(analysis, fixed_baseline, design_info, indices)
        if scored.times is not None:
            mean_errors = _average_by_time(scored.errors / fixed_baseline.errors.rms, scored.times)
    elif isinstance(model, HasResiduals) and not model.is_exact:
        residuals, fitted_times = model.pearson_residuals, index.get_times(model.design.sample)
        errors = np.nan_to_num(residuals / np.sqrt(np.nanmean(residuals**2)))
        mean_errors = _average_by_time(
            errors[fitted_times >= start], fitted_times[fitted_times >= start]
        )
    return Timeline(index.format_time(rows, times.max()), mean_errors, analysis.inputs.stale_at)


def _average_by_time(errors: FloatArray, times: FloatArray) -> tuple[float, ...]:
    steps = np.unique(times, return_inverse=True)[1]
    return tuple(np.round(np.bincount(steps, errors) / np.bincount(steps), 2).tolist())


def build_recent_means(analysis: Analysis, test: MeanShiftTest) -> RecentMeans:
    """Return the actual and expected means of `test`, in the units of the response of `analysis`.

    Those of a logged response are geometric means.
    """
    scale, actual, expected = analysis.model.scale, test.expected + test.excess, test.expected
    column = analysis.inputs.dataset.columns.get(scale.response.expression.column or "")
    if scale.is_logged_response and scale.to_natural_log:
        actual, expected = (
            math.exp(min(value * scale.to_natural_log, _MAX_EXPONENT))
            for value in (actual, expected)
        )
        return RecentMeans(actual, expected, test.row_count, "ratio")
    if scale.terminology.in_percent:
        return RecentMeans(actual, expected, test.row_count, "probability")
    is_amount = column is not None and not getattr(column, "origin", None)
    has_ratio = is_amount and test.is_nonnegative and expected > 0
    return RecentMeans(actual, expected, test.row_count, "ratio" if has_ratio else "difference")
