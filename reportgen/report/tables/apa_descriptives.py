"""APA's table of means, standard deviations and correlations."""

from collections.abc import Iterator

from reportgen.diagnostics.correlations import describe_values
from reportgen.document.tables import Cell, Column, Entry, Table
from reportgen.document.text import Text, format_markup
from reportgen.models.capabilities import HasErrorVariance, HasResiduals
from reportgen.report.context import ReportContext
from reportgen.report.tables.journal import DASH, JournalStyle

MAX_VARIABLES = 12


def has_correlation_table(context: ReportContext) -> bool:
    """Return whether `context` has a numeric predictor, and a response that has a mean."""
    is_applicable = "correlations" not in context.inference.traits.omitted_sections
    has_mean = isinstance(context.model, HasErrorVariance | HasResiduals)
    return is_applicable and has_mean and bool(context.analysis.correlations.columns)


def build_correlation_table(context: ReportContext) -> Iterator[Table]:
    """Yield the table for the response and the numeric predictors of `context`.

    The correlations have stars only if the rows are independent and unweighted.
    """
    correlations, design = context.analysis.correlations, context.analysis.design
    series = [design.y_per_trial, *map(design.sample.get_numeric_values, correlations.columns)]
    summaries = list(map(describe_values, series[:MAX_VARIABLES]))
    per_trial = " per trial" if design.trials is not None else ""
    labels = [
        context.response_axis_label + per_trial,
        *map(context.get_label_with_unit, correlations.columns),
    ]
    style, indices = JournalStyle(context), range(len(summaries))
    has_stars = not (
        context.model.estimation
        or context.inference.clustering.count
        or context.model.options.cov_type.kind == "hac"
        or context.inference.traits.errors_name
        or design.formula.absorbed
        or design.weights is not None
    )
    p_values = correlations.compute_p_values(correlations.r)

    def build_cell(i: int, j: int) -> Entry:
        if i <= j:
            return DASH if i == j else None
        mark = style.format_stars(p_values[i, j]) if has_stars else ""
        return Cell(float(correlations.r[i, j]), mark=mark)

    errors = [summary.sd for summary in summaries]
    notes: list[Text] = [format_markup("*N* = {}.", f"{correlations.n:,}")]
    if design.weights is not None:
        notes.append("Unweighted.")
    if len(series) > MAX_VARIABLES:
        notes.append(f"Shown are the first {MAX_VARIABLES} of {len(series):,} variables.")
    yield Table(
        "correlations",
        "Means, standard deviations, and correlations",
        (
            Column("Variable", "text", [f"{i + 1}. {labels[i]}" for i in indices]),
            Column(format_markup("*M*"), "number", [s.mean for s in summaries], errors=errors),
            Column(format_markup("*SD*"), "number", errors, errors=errors),
            *(Column(f"{j + 1}", "unit", [build_cell(i, j) for i in indices]) for j in indices),
        ),
        (*notes, *(style.significance_notes if has_stars else ())),
    )
