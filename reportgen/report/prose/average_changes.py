"""Labels and units for the differences and slopes of the unadjusted and subgroup tables."""

import math

from reportgen.analysis.effects.curve_increments import choose_curve_increment
from reportgen.analysis.effects.increments import Increment, choose_increment
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.effects.scales import Interval, transform_differences
from reportgen.document.sanitization import truncate_name
from reportgen.document.text import Text, format_markup
from reportgen.formula.variables import FormulaVariable
from reportgen.inference.estimates import EstimateTable
from reportgen.report.context import ReportContext
from reportgen.report.prose.wording import EffectFormatter

_LOG_BASES = {"log": math.e, "log2": 2, "log10": 10}


def _find_logged_predictor(
    context: ReportContext, source: Predictor | FormulaVariable
) -> Predictor | None:
    """Return the predictor of `context` of which `source` is a logarithm, if it is one."""
    if isinstance(source, Predictor) or not source.call or source.call[0] not in _LOG_BASES:
        return None
    predictor = context.analysis.effects.predictors.get(source.call[1].column or "")
    return predictor if predictor and predictor.shape == "log" else None


def format_source(context: ReportContext, source: Predictor | FormulaVariable) -> str:
    """Return the label in `context` of the column or expression `source`."""
    source = _find_logged_predictor(context, source) or source
    if isinstance(source, Predictor):
        return context.get_label(source.name)
    return context.format_plain_variable(source)


def choose_increment_size(context: ReportContext, source: Predictor | FormulaVariable) -> float:
    """Return the change in `source` for which `context` prints its slope; 1 for a factor."""
    if isinstance(source, Predictor):
        if source.shape == "curve" and context.model.has_contrasts:
            effects = context.analysis.effects
            curve = effects.predictors[source.name]
            return choose_curve_increment(effects, curve, allows_multiplier=False).size
        has_slope = source.shape in ("binary", "linear", "curve")
        return choose_increment(source).size if has_slope else 1.0
    if source.call and (logged := _find_logged_predictor(context, source)):
        return math.log(choose_increment(logged).size, _LOG_BASES[source.call[0]])
    return 1.0


def format_change_label(
    context: ReportContext,
    source: Predictor | FormulaVariable,
    level: str | None,
    reference: str | None,
) -> str:
    """Name the comparison of `level` with `reference`, or the increment of a numeric `source`."""
    formatter = EffectFormatter(context)
    operator = " / " if formatter.terminology.ratio else " − "
    if level is not None and reference is not None:
        return truncate_name(level) + operator + truncate_name(reference)
    if logged := _find_logged_predictor(context, source):
        return "per " + formatter.format_increment(choose_increment(logged), logged).removeprefix(
            "each "
        )
    if not isinstance(source, Predictor):
        return "per unit"
    if source.shape == "binary":
        return operator.join(formatter.format_value(source, v) for v in (source.high, source.low))
    increment = Increment(choose_increment_size(context, source))
    return f"per {formatter.format_increment_size(increment, source)}"


def _has_percentage_points(context: ReportContext) -> bool:
    """Return whether the changes of `context` are differences between probabilities."""
    terminology = EffectFormatter(context).terminology
    return terminology.in_percent and not (terminology.ratio or context.model.scale.has_link)


def get_effect_name(context: ReportContext) -> str:
    """Return the name of an effect in `context`, such as "Odds ratio" or "Difference"."""
    if _has_percentage_points(context):
        return "Percentage points"
    return context.model.scale.terminology.ratio.capitalize() or "Difference"


def transform_changes(context: ReportContext, estimates: EstimateTable) -> Interval:
    """Return `estimates` as ratios or percentage points, if the scale of `context` has them."""
    if _has_percentage_points(context):
        estimates = estimates.scale_by(100)
    return transform_differences(context.model.scale, estimates)


def describe_cohens_d(formatter: EffectFormatter) -> Text:
    """Return the table note that defines Cohen's d for the model of `formatter`."""
    scale_clause = " in logs" if formatter.terminology.ratio else ""
    is_weighted = formatter.context.model.design.weights is not None
    weight_clause = " for a row of average weight" if is_weighted else ""
    return format_markup("Cohen’s *d* is the difference{} over *S*{}.", scale_clause, weight_clause)
