"""Drift against the rows up to the time that the `baseline` key gives."""

from dataclasses import replace

import numpy as np

from reportgen.analysis.core import Analysis
from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.errors import ReportError
from reportgen.formula.design_info import DesignInfo
from reportgen.models.base import FittedModel
from reportgen.models.qr_model import QRModel
from reportgen.monitoring.baseline import MAX_COEFFICIENTS, build_baseline
from reportgen.monitoring.fingerprints import list_fingerprint_columns
from reportgen.monitoring.mean_shift import PredictionErrors
from reportgen.monitoring.records import Baseline, DriftResult
from reportgen.monitoring.refit import detect_drift, is_baseline_applicable
from reportgen.monitoring.scoring import score_rows, subsample_rows

# Only the latest whole times are tested, so that a long quiet period cannot dilute a new shift.
_MIN_RECENT_ROWS, _MIN_ROWS_PER_COEFFICIENT, _MIN_RECENT_TIMES = 60, 5, 5
_CONFIG_KEY = ("baseline",)


def compare_with_fixed_baseline(
    analysis: Analysis, stored: Baseline | None, level: float
) -> tuple[DriftResult, Baseline | None]:
    """Test the model of the reference rows of `analysis` on its latest rows, at the `level`.

    Also return that model. It is refitted, so that it has any corrections, unless the earliest rows
    of the `stored` baseline have left the data.
    """
    _require_drift_tests(analysis.model)
    setting, index, rows = (
        analysis.config.baseline,
        analysis.inputs.time_index,
        analysis.complete_rows,
    )
    assert setting
    assert index
    times = index.get_times(rows)
    is_reference = times <= index.parse_end_time(rows, setting.until)
    start = index.to_absolute_time(rows, float(times.min()))
    baseline = stored
    if not (
        stored
        and stored.until == setting.until
        and stored.start < start - 1e-6
        and is_baseline_applicable(stored, analysis)
    ):
        baseline = _fit_reference_rows(analysis, np.flatnonzero(is_reference), setting.until)
        baseline = baseline and replace(baseline, until=setting.until, start=start)
    later_rows = np.flatnonzero(~is_reference)
    if baseline is None:
        drift = DriftResult(setting.until, level, len(later_rows), untested="no_reference")
    else:
        recent_rows = _select_recent_rows(analysis, baseline, later_rows, times[later_rows])
        drift = detect_drift(baseline, analysis, recent_rows, level)
    return replace(drift, is_fixed=True), baseline


def _require_drift_tests(model: FittedModel) -> None:
    """Raise a ReportError unless a baseline of `model` can score other rows."""
    reason = model.drift_unavailable_reason
    if not (reason or isinstance(model, QRModel)):
        reason = f"this {model.label} model has no stored form"
    elif not reason and model.design.width >= MAX_COEFFICIENTS:
        reason = f"the model has {MAX_COEFFICIENTS:,} coefficients or more"
    if reason:
        raise ReportError(
            f"the drift tests cannot score new rows, because {reason}. Remove `baseline`.",
            key=_CONFIG_KEY,
        )


def _fit_reference_rows(analysis: Analysis, rows: IntArray, until: str) -> Baseline | None:
    """Return the baseline of the complete `rows` of `analysis`, which end at the time `until`.

    If they cannot be fitted, return None for a group of `by`, which may have started later.
    """
    inputs = analysis.inputs
    problem = "there is no such row"
    if len(rows):
        dataset_rows = np.unique(
            np.arange(len(inputs.dataset))[analysis.complete_rows.locate(rows)]
        )
        dataset = replace(inputs.dataset, groupings={}).take(dataset_rows)
        reference = Analysis(replace(inputs, dataset=dataset))
        try:
            if isinstance(model := reference.model, QRModel) and model.df_residual:
                columns = list_fingerprint_columns(inputs)
                return build_baseline(model, reference.complete_rows, columns, until)
            problem = "they leave no degrees of freedom"
        except ReportError as error:
            problem = error.message.rstrip(".")
    if inputs.group is not None:
        return None
    raise ReportError(
        f"the model cannot be fitted to the rows up to {until}: {problem}. Give a later `until`.",
        key=_CONFIG_KEY,
    )


def _select_recent_rows(
    analysis: Analysis, baseline: Baseline, rows: IntArray, times: FloatArray
) -> IntArray:
    """Return the latest of `rows`, which have these `times`, without any shift that has ended."""
    if not len(rows):
        return rows
    coefficient_count = len(baseline.coefficients)
    row_count = max(_MIN_RECENT_ROWS, _MIN_ROWS_PER_COEFFICIENT * coefficient_count)
    start = min(np.sort(times)[-row_count:][0], np.unique(times)[-_MIN_RECENT_TIMES:][0])
    is_recent: BoolArray = times >= start
    rows, times = rows[is_recent], times[is_recent]
    design_info = DesignInfo.from_dict(baseline.recipe)
    scored = score_rows(analysis, baseline, design_info, subsample_rows(rows, coefficient_count))
    if not (baseline.error_distribution and len(scored.errors)) or scored.times is None:
        return rows
    after = PredictionErrors(baseline, scored).find_rows_after_shift()
    return rows if after is None else rows[np.flatnonzero(times >= scored.times[after].min())]
