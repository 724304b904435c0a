"""An estimate with its interval and test, as a journal prints it in standard or in APA style."""

from reportgen.analysis.effects.scales import Interval, transform_differences
from reportgen.document.text import Text, format_markup, join_text
from reportgen.inference.estimates import EstimateTable
from reportgen.report.context import ReportContext
from reportgen.report.prose.apa_statistics import format_apa_statistic, format_limits
from reportgen.report.prose.wording import EffectFormatter, attach_unit


def get_change_name(formatter: EffectFormatter, with_response: bool) -> str:
    """Return the name of an effect, such as "odds ratio"; `with_response` adds "of stroke"."""
    terminology, scale = formatter.terminology, formatter.context.model.scale
    if terminology.ratio:
        name = "ratio of geometric means" if scale.is_logged_response else terminology.ratio
        return f"{name} of {formatter.response}" if with_response else name
    if scale.has_link:
        name = f"difference {terminology.link_scale}".strip()
        return f"{name} of {formatter.response}" if with_response else name
    return f"difference in {formatter.subject}" if with_response else "difference"


def format_interval(
    context: ReportContext,
    interval: Interval,
    unit: str = "",
    qualifier: str = "",
    test: Text = "",
    is_percentage: bool = False,
) -> Text:
    """Format the first row of `interval`, as in "4.10 lb for CBT (95% CI 0.32 to 7.88; p = 0.03)".

    `unit` and `qualifier` follow the estimate, and `test` the limits. With `is_percentage`, the
    numbers have the digits that their standard error supports, and not APA's two decimals.
    """
    value, low, high = format_limits(context, interval)
    if is_percentage:
        value, low, high = (
            context.number_style.format_to_precision(float(v[0]), float(interval.std_error[0]), 2)
            for v in (interval.estimate, interval.low, interval.high)
        )
    estimate, level = f"{attach_unit(value, unit)} {qualifier}".strip(), context.confidence_level
    if context.number_style.apa:
        return join_text([estimate, f"{level} CI [{low}, {high}]", test], ", ")
    return format_markup(
        "{} ({})", estimate, join_text([f"{level} CI {low} to {high}", test], "; ")
    )


def format_change(
    formatter: EffectFormatter, estimates: EstimateTable, qualifier: str = ""
) -> Text:
    """Format the first of `estimates`, a change in the linear predictor, then `qualifier`."""
    context, scale = formatter.context, formatter.context.model.scale
    interval, unit = transform_differences(scale, estimates), ""
    if scale.is_linear_probability:
        interval = Interval.from_estimates(estimates.scale_by(100))
        unit = "percentage points"
    elif not (scale.has_link or scale.terminology.ratio):
        unit = context.response_difference_unit.replace("%", "percentage points")
    test = context.format_p_value(estimates.p_value[0])
    if context.number_style.apa:
        test = format_apa_statistic(context, estimates)
    return format_interval(context, interval, unit, qualifier, test, scale.is_linear_probability)
