"""The Methods clauses on excluded and incomplete rows, and Table 1."""

from collections.abc import Collection, Iterator

from reportgen.formatting import format_list
from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import Exhibit, MethodsClause, MethodsSlot, Position, Priority
from reportgen.report.sections.descriptives import build_table_one
from reportgen.report.tables.apa_descriptives import build_correlation_table, has_correlation_table

_EXCLUSION_PHRASES = {
    "excluded": "chosen by the analyst",
    "singleton": "alone in a level of a fixed effect",
    "zero_level": "in a level of a fixed effect whose responses were all 0",
    "zero_weight": "with a weight of 0",
    "zero_frequency": "with a frequency of 0",
    "zero_trials": "with no trials",
}


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the clauses on the rows that `context` leaves out, by design and as incomplete."""
    if text := describe_exclusions(context):
        yield MethodsClause(MethodsSlot.DESIGN, text)
    text = "No variable of the model had a missing value."
    if omission := describe_missing_data(context):
        text = f"{omission} No missing value was imputed."
    yield MethodsClause(MethodsSlot.MISSING_DATA, text)


def iter_exhibits(context: ReportContext) -> Iterator[Exhibit]:
    """Yield Table 1 for `context`, and in APA style the means, SDs and correlations.

    With those, Table 1 has only the factors, unless the config gives it groups or columns.
    """
    config = context.config
    has_correlations = context.number_style.apa and has_correlation_table(context)
    is_default = not (config.describe or config.describe_by)
    omitted = context.analysis.correlations.columns if has_correlations and is_default else ()
    yield build_table_one_exhibit(with_response=False, omitted_columns=omitted)
    if has_correlations:
        content = "the descriptive statistics and correlations"
        yield Exhibit(
            "correlations", build_correlation_table, content, Priority.ANSWER, Position.SAMPLE
        )


def build_table_one_exhibit(with_response: bool, omitted_columns: Collection[str]) -> Exhibit:
    """Return the exhibit of `build_table_one`, given `with_response` and `omitted_columns`."""
    return Exhibit(
        "table-one",
        lambda context: filter(None, [build_table_one(context, with_response, omitted_columns)]),
        "the characteristics of the sample",
        Priority.ESSENTIAL,
        Position.SAMPLE,
    )


def describe_exclusions(context: ReportContext) -> str:
    """Return a sentence on the complete rows that `context` leaves out; "" if there are none."""
    counts: dict[str, int] = {}
    for rows in context.analysis.sample.dropped:
        if rows.reason != "missing":
            counts[rows.reason] = counts.get(rows.reason, 0) + len(rows.rows)
    phrases = _EXCLUSION_PHRASES | {
        "filtered": f"that did not meet the condition {context.config.where}"
    }
    clauses = [
        f"{context.row_noun.format_count(count)} {phrases.get(reason, '')}".strip()
        for reason, count in counts.items()
    ]
    return f"The analysis excluded {format_list(clauses)}." if clauses else ""


def describe_missing_data(context: ReportContext) -> str:
    """Return a sentence on the incomplete rows of `context`; "" if there are none."""
    dropped = [rows for rows in context.analysis.sample.dropped if rows.reason == "missing"]
    if not dropped:
        return ""
    count = context.row_noun.format_count(sum(len(rows.rows) for rows in dropped))
    columns = context.analysis.inputs.dataset.columns
    names = (context.get_label(n) if n in columns else n for d in dropped if (n := d.column))
    return (
        f"The analysis left out {count} with a missing value of "
        f"{format_list(dict.fromkeys(names), conjunction='or')}."
    )
