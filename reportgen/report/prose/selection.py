"""The sentence that summarises a selection of terms."""

from typing import TYPE_CHECKING

from reportgen.document.text import Text, format_markup, join_text
from reportgen.formatting import format_count
from reportgen.report.context import ReportContext

if TYPE_CHECKING:
    from reportgen.analysis.selection.stepwise import SelectionPath

_METHOD_LABELS = {
    "backward": "Backward elimination",
    "forward": "Forward selection",
    "stepwise": "Stepwise selection",
}


def describe_selection(context: ReportContext, path: "SelectionPath") -> Text:
    """Summarise the steps of `path` and the resulting change in fit, formatted by `context`."""
    method, terms = _METHOD_LABELS[path.setting.method], path.full_model.design.formula.terms
    if not path.steps:
        outcome = "kept every term" if path.setting.method == "backward" else "added no term"
        return f"{method} {outcome}."
    if len(path.steps) > 4:
        retained = f"{len(path.stages[-1].terms)} of {format_count(len(terms), 'term')}"
        description: Text = f"{method} kept {retained} after {len(path.steps)} steps."
    else:
        step_clauses = (
            format_markup(
                "{} {} ({})",
                "added" if step.action == "add" else "removed",
                context.format_plain_term(terms[step.term]),
                context.format_p_value(step.test.p_value),
            )
            for step in path.steps
        )
        description = format_markup("{} {}.", method, join_text(step_clauses, ", then "))
    first, last = path.summaries[0], path.summaries[-1]
    if "r_squared_adj" not in last:
        if "aic" not in last:
            return description
        values = (context.format_number(summary["aic"], "statistic") for summary in (first, last))
        trend = "fell" if last["aic"] < first["aic"] else "rose"
        return format_markup("{} AIC {} from {} to {}.", description, trend, *values)
    return format_markup(
        "{} *S* {} from {} to {}, and adjusted *R*² {} from {} to {}.",
        description,
        "fell" if last["s"] < first["s"] else "rose",
        context.format_number(first["s"]),
        context.format_number(last["s"]),
        "rose" if last["s"] < first["s"] else "fell",
        context.format_number(first["r_squared_adj"], "share"),
        context.format_number(last["r_squared_adj"], "share"),
    )
