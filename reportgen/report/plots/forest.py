"""The forest plot of odds, risk or rate ratios."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.effects.difference_in_differences import (
    estimate_level_differences,
    get_baseline,
)
from reportgen.analysis.effects.increments import choose_increment, scale_to_increment
from reportgen.analysis.effects.scales import transform_differences
from reportgen.analysis.findings.evidence import assess_predictors
from reportgen.arrays import find_largest_indices
from reportgen.document.plots import Axis, Figure, Intervals, Panel, ReferenceLine
from reportgen.inference.estimates import EstimateTable, concatenate_estimates
from reportgen.report.context import ReportContext
from reportgen.report.prose.multiple_comparisons import describe_unadjusted_p_values
from reportgen.report.prose.wording import EffectFormatter

_MAX_RATIOS = 20


def _iter_log_ratios(context: ReportContext) -> Iterator[tuple[str, EstimateTable]]:
    """Yield a label and a link-scale estimate for each ratio to plot.

    Numeric predictors use the same increment as the overview, since one unit can be negligible.
    """
    effects, formatter = context.analysis.effects, EffectFormatter(context)
    eligible_names = {
        f.predictor.name for f in assess_predictors(context.analysis.effects) if not f.interactions
    }
    eligible_names -= {
        f.predictor.name for f in assess_predictors(context.analysis.effects) if f.composite
    }
    for predictor in (p for name, p in effects.predictors.items() if name in eligible_names):
        label = context.get_label(predictor.name)
        if predictor.is_factor:
            reference = formatter.format_value(predictor, get_baseline(predictor))
            differences = estimate_level_differences(effects, predictor)
            for i, estimate in enumerate(differences.split_rows()):
                yield f"{label}: {formatter.format_value(predictor, i)} / {reference}", estimate
        elif predictor.shape in ("binary", "linear", "log") and not predictor.cuts:
            step = choose_increment(predictor)
            if predictor.shape == "binary":
                values = (
                    formatter.format_value(predictor, value)
                    for value in (predictor.high, predictor.low)
                )
                label += f": {' / '.join(values)}"
            elif step.is_multiplicative:
                label += f", × {step.size:g}"
            elif step.size != 1 or predictor.origin:
                label += f", per {formatter.format_increment_size(step, predictor)}"
            if (focal := context.analysis.focal_effect) and focal.predictor is predictor:
                yield label, focal.adjusted
            else:
                slope = effects.slopes[predictor.name][0].estimates
                yield label, scale_to_increment(predictor, slope)


def build_forest_plot(context: ReportContext) -> Iterator[Figure]:
    """Yield a forest plot of the ratios in `context` that have the largest absolute statistics."""
    effects, formatter = context.analysis.effects, EffectFormatter(context)
    estimable = [
        (label, ratio) for label, ratio in _iter_log_ratios(context) if ratio.std_error[0] > 0
    ]
    if not estimable:
        return
    all_estimates = concatenate_estimates([estimates for _, estimates in estimable])
    indices = np.sort(find_largest_indices(np.abs(all_estimates.statistic), _MAX_RATIOS))
    names, estimates = [estimable[i][0] for i in indices], all_estimates.take(indices)
    ratios, ratio_name = (
        transform_differences(effects.scale, estimates),
        formatter.terminology.ratio,
    )
    positions = np.arange(len(indices), dtype=float)
    intervals = Intervals(positions, ratios.estimate, ratios.low, ratios.high, horizontal=True)
    notes = []
    if len(indices) < len(estimable):
        notes.append(f"Shown are {len(indices)} of the {len(estimable):,}.")
    if any(
        p.interacting_variables or p.shape in ("curve", "steps")
        for p in effects.predictors.values()
    ):
        notes.append(
            "Curves and significant interactions are left out, and other interactions are "
            "averaged over."
        )
    if note := describe_unadjusted_p_values(context):
        notes.append(note)
    axes = Axis(f"{ratio_name.capitalize()} (log scale)", log=True), Axis("", tuple(names))
    significant_count = estimates.significant.sum()
    yield Figure(
        "forest-plot",
        f"{ratio_name.capitalize()}s with {context.confidence_level} confidence intervals",
        f"A dot and interval for each {ratio_name}; {significant_count} of them exclude 1.",
        (Panel(*axes, (ReferenceLine(x=1), intervals)),),
        columns=1,
        shape="list",
        notes=tuple(notes),
    )
