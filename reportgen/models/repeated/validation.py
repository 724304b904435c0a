"""Errors for data from which a covariance between times cannot be estimated."""

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.errors import ReportError
from reportgen.formatting import format_count
from reportgen.formula.design import Design
from reportgen.models.repeated.schedule import Schedule
from reportgen.models.repeated.structures import Autoregressive, CovarianceStructure, Unstructured

MAX_TIMES, MAX_UNSTRUCTURED_TIMES = 200, 20
_FEW_ROWS = 3
_KEY = ("repeated",)
_SIMPLER_STRUCTURES = "Set `covariance: ar1` or `covariance: compound_symmetry`"


def validate_structure(schedule: Schedule, structure: CovarianceStructure) -> None:
    """Raise a ReportError if the times of `schedule` do not suit `structure`."""
    setting, times = schedule.setting, schedule.times
    is_unstructured = isinstance(structure, Unstructured)
    limit = MAX_UNSTRUCTURED_TIMES if is_unstructured else MAX_TIMES
    if len(times) > limit:
        advice = "Name a column of planned visits"
        if len(times) <= MAX_TIMES:
            advice = _SIMPLER_STRUCTURES
        raise ReportError(
            f'"{setting.time}" has {len(times):,} values, and the {structure.label} covariance '
            f"takes at most {limit}. {advice} or, if each subject has its own times, remove this "
            f"key and add (1 + {setting.time} | {setting.subject}) to the formula.",
            key=_KEY,
        )
    if is_unstructured and len(unobserved := np.argwhere(schedule.pair_counts == 0)):
        first, second = (times[code] for code in unobserved[0])
        raise ReportError(
            f'no subject has rows at both {setting.time} "{first}" and "{second}", so their '
            f"covariance cannot be estimated. {_SIMPLER_STRUCTURES}, or leave out one of those "
            "times with `where`.",
            key=_KEY,
        )
    if isinstance(structure, Autoregressive) and (conflict := schedule.describe_order_conflict()):
        raise ReportError(f"ar1 depends on the order of the times. {conflict}", key=_KEY)


def validate_residuals(
    schedule: Schedule, structure: CovarianceStructure, design: Design, residuals: FloatArray
) -> FloatArray:
    """Return the mean square of the least-squares `residuals` of `design` at each time.

    Raise a ReportError if a variance that `structure` must estimate would be 0.
    """
    codes, response = schedule.time_codes, design.formula.response.name
    counts = np.bincount(codes)
    variances = np.bincount(codes, residuals**2) / counts
    rounding = 1e-24 * np.mean(design.prior_weights * design.y_minus_offset**2)
    if variances.max() <= rounding:
        raise ReportError(
            f"the model fits {response} exactly, which leaves no residuals for a covariance. "
            "Remove the terms that determine it.",
            key=_KEY,
        )
    if isinstance(structure, Unstructured):
        lowest, highest = np.full(len(counts), np.inf), np.full(len(counts), -np.inf)
        np.minimum.at(lowest, codes, design.y)
        np.maximum.at(highest, codes, design.y)
        if len(constant := np.flatnonzero((variances <= rounding) | (lowest == highest))):
            code = constant[0]
            cause = "as at a baseline that is subtracted from it or is also a predictor"
            if counts[code] <= _FEW_ROWS:
                cause = f"which has only {format_count(int(counts[code]), 'row')}"
            raise ReportError(
                f"{response} has no residual variance at {schedule.setting.time} "
                f'"{schedule.times[code]}", {cause}. Leave that time out with `where`.',
                key=_KEY,
            )
    return np.asarray(variances)


def build_convergence_error(schedule: Schedule, structure: CovarianceStructure) -> ReportError:
    """Return the error for a fit of `structure` to `schedule` that has no finite maximum."""
    advice = "Check that the response varies within subjects, and that there are several subjects."
    if isinstance(structure, Unstructured):
        counts = schedule.pair_counts.diagonal()
        advice = (
            f"The usual causes are too few subjects ({counts.min():,.0f} at "
            f'{schedule.setting.time} "{schedule.times[counts.argmin()]}"), and a baseline that '
            f"is both a response and a predictor. {_SIMPLER_STRUCTURES}, or leave out a time with "
            "`where`."
        )
    return ReportError(
        f"the {structure.label} covariance does not converge, so there is nothing to report. "
        f"{advice}",
        key=_KEY,
    )
