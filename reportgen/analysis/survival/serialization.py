"""Serialisation of survival curves for the results JSON."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.records import Json, build_records, get_estimate_columns, serialize_test
from reportgen.analysis.survival.summary import SurvivalSummary


def serialize_survival(summary: SurvivalSummary) -> Json:
    """Return the keys that `summary` adds to those of its model."""
    outcomes = summary.model.design.outcomes
    return {
        "event": outcomes and outcomes.event,
        "median_follow_up": summary.median_follow_up,
        "survival_by": summary.groups and summary.groups.column,
        "survival": [
            {"level": curve.level, "n": len(curve.stops), "events": curve.event_count}
            | dict(zip(("median", "median_low", "median_high"), curve.median, strict=True))
            for curve in summary.curves
        ],
        "log_rank": summary.log_rank and serialize_test(summary.log_rank),
        "survival_at_times": list(_iter_observed_records(summary)),
        "adjusted_survival": list(_iter_adjusted_records(summary)),
        "period_effects": list(_iter_period_records(summary)),
    }


def _iter_observed_records(summary: SurvivalSummary) -> Iterator[Json]:
    times = summary.stated_times
    for curve in summary.curves:
        values = curve.evaluate(times)
        yield from build_records(
            level=curve.level,
            time=times,
            at_risk=curve.count_at_risk(times),
            estimate=values.estimate,
            ci_low=values.low,
            ci_high=values.high,
        )


def _iter_adjusted_records(summary: SurvivalSummary) -> Iterator[Json]:
    for curve, values, difference in zip(summary.curves, *summary.adjusted_estimates, strict=False):
        yield from build_records(
            level=curve.level,
            time=summary.stated_times,
            estimate=values.estimate,
            ci_low=values.low,
            ci_high=values.high,
            difference=difference.estimate,
            difference_low=difference.low,
            difference_high=difference.high,
        )


def _iter_period_records(summary: SurvivalSummary) -> Iterator[Json]:
    if (effects := summary.period_effects) is None:
        return
    names = [summary.model.parameters.names[i] for i in effects.indices]
    for period, estimates in (("early", effects.early), ("late", effects.late)):
        with np.errstate(over="ignore"):
            ratios = np.exp([estimates.estimate, estimates.ci_low, estimates.ci_high])
        yield from build_records(
            name=names,
            period=period,
            split_time=effects.split_time,
            **get_estimate_columns(estimates),
            **dict(zip(("ratio", "ratio_low", "ratio_high"), ratios, strict=True)),
        )
