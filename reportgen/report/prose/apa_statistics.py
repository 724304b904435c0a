"""Tests and estimates in APA 7 format."""

import numpy as np

from reportgen.analysis.effects.scales import Interval, transform_differences
from reportgen.arrays import FloatArray
from reportgen.diagnostics.effect_sizes import compute_partial_eta_squared
from reportgen.document.text import Text, format_markup, join_text
from reportgen.inference.estimates import EstimateTable, JointTest
from reportgen.report.context import ReportContext, format_df


def format_apa_test(context: ReportContext, test: JointTest) -> Text:
    """Format the statistic, p-value and effect size of `test`, for the model of `context`."""
    return join_text([context.format_test(test), format_apa_effect_size(context, test)], ", ")


def format_apa_effect_size(context: ReportContext, test: JointTest) -> str:
    """Format the partial η² of `test`; return "" if the model of `context` has none."""
    size = compute_partial_eta_squared(context.inference, test)
    if size is not None and size < 0.005:
        return f"partial η² < {context.format_probability(0.01)}"
    return "" if size is None else f"partial η² = {context.format_number(size, 'unit')}"


def format_limits(
    context: ReportContext, interval: Interval, factor: int = 1
) -> tuple[str, str, str]:
    """Format the first estimate of `interval` and its limits, each multiplied by `factor`.

    No ratio rounds to 0, and no limit of an interval that excludes the null value rounds to it.
    """
    null_value = 1 if interval.is_ratio else 0
    # The distance to the null value from the nearer limit; not positive if the interval covers it.
    distance = factor * float(max(interval.low[0] - null_value, null_value - interval.high[0]))

    def format_bound(value: float) -> str:
        error = float(factor * interval.std_error[0])
        error = min(error, value) if interval.is_ratio else error
        rounds_to_null = 0 < distance < 0.005
        return context.number_style.format_two_decimals(
            value, min(error, distance) if rounds_to_null else error
        )

    parts = interval.estimate, interval.low, interval.high
    value, low, high = (format_bound(float(factor * part[0])) for part in parts)
    return value, low, high


def format_apa_interval(context: ReportContext, estimates: EstimateTable, symbol: str) -> Text:
    """Format the first of `estimates` with its confidence interval.

    It is labelled `symbol`, unless the model of `context` reports it as a ratio.
    """
    terminology = context.model.scale.terminology
    transformed = transform_differences(context.model.scale, estimates)
    in_points = terminology.in_percent and not terminology.ratio
    value, low, high = format_limits(context, transformed, 100 if in_points else 1)
    return format_markup(
        "{} = {}{}, {} CI [{}, {}]",
        format_markup(terminology.ratio_symbol or terminology.ratio or symbol),
        value,
        " percentage points" if in_points else "",
        context.confidence_level,
        low,
        high,
    )


def format_apa_statistic(context: ReportContext, estimates: EstimateTable) -> Text:
    """Format the p-value of the first of `estimates`, after any t or z that `context` tests."""
    df, p_value = estimates.df[0], context.format_p_value(estimates.p_value[0])
    if not context.inference.traits.has_test_statistics:
        return p_value
    return format_markup(
        "*{}*{} = {}, {}",
        estimates.statistic_symbol,
        f"({format_df(df)})" if np.isfinite(df) else "",
        context.format_number(estimates.statistic[0], "statistic"),
        p_value,
    )


def format_apa_estimate(
    context: ReportContext,
    estimates: EstimateTable,
    symbol: str,
    cohens_d: FloatArray | None = None,
) -> Text:
    """Format the first of `estimates` as `symbol`, with its interval, test and any `cohens_d`."""
    parts = [
        format_apa_interval(context, estimates, symbol),
        format_apa_statistic(context, estimates),
    ]
    if cohens_d is not None:
        parts.append(format_markup("*d* = {}", context.format_number(cohens_d[0], "statistic")))
    return join_text(parts, ", ")
