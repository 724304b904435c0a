"""The sentence that says why a main effect differs from its row in the table of coefficients."""

from collections.abc import Iterator

from reportgen.analysis.effects.scales import Interval, compute_coefficient_ratios
from reportgen.analysis.findings.table_coefficients import DifferingCoefficient
from reportgen.document.sanitization import truncate_name
from reportgen.document.text import Text
from reportgen.formatting import format_list
from reportgen.formula.variables import FormulaVariable
from reportgen.report.context import ReportContext
from reportgen.report.findings.base import render_apa_sentences
from reportgen.report.prose.wording import EffectFormatter


@render_apa_sentences.register
def _describe_differing_coefficient(
    detail: DifferingCoefficient, formatter: EffectFormatter
) -> Iterator[Text]:
    context = formatter.context
    name = context.format_plain_variable(detail.variable)
    settings = format_list(_format_baseline(context, variable) for variable in detail.moderators)
    if len(detail.coefficients) > 1:
        yield f"The coefficients of {name} in the table differ because they set {settings}."
        return
    ratios = compute_coefficient_ratios(context.model.scale, detail.coefficients)
    interval = ratios or Interval.from_estimates(detail.coefficients)
    value = context.number_style.format_two_decimals(
        float(interval.estimate[0]), float(interval.get_precision(interval.estimate)[0])
    )
    subject = formatter.terminology.ratio if ratios else "coefficient"
    reasons = [f"sets {settings}"] if settings else []
    if detail.is_rescaled:
        reasons.insert(0, f"is per unit of {name}")
    else:
        subject += f" of {name}"
        if detail.has_increment:
            reasons.insert(0, "is for one unit")
    if context.model.scale.is_logged_response and not ratios:
        reasons.insert(0, "is on the log scale")
    yield f"The {subject} in the table, {value}, differs because it {format_list(reasons)}."


def _format_baseline(context: ReportContext, variable: FormulaVariable) -> str:
    """Format `variable` with the value that makes its design columns 0, as in "age to 0"."""
    name = context.format_plain_variable(variable)
    if factor := context.model.design.factors.get(variable.key):
        return f"{name} to {truncate_name(factor.levels[factor.reference])}"
    return f"{name} to 0"
