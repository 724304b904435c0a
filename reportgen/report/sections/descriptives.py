"""The sample characteristics section ("Table 1"), and the comparison of incomplete rows."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import field, replace
from datetime import timedelta

from reportgen.analysis.descriptives.descriptive_statistics import (
    MAX_SKEWNESS,
    ColumnDescriptives,
    GroupDescriptives,
)
from reportgen.analysis.descriptives.incomplete_rows import MIN_STD_DIFFERENCE, IncompleteRows
from reportgen.analysis.descriptives.table_one import TableOne
from reportgen.analysis.notices.general import describe_incomplete_rows
from reportgen.diagnostics.correlations import SummaryStatistics
from reportgen.document.report import Block, Paragraph
from reportgen.document.sanitization import truncate_name
from reportgen.document.tables import Cell, Column, Entry, Table
from reportgen.document.text import Text, format_markup
from reportgen.formatting import format_list
from reportgen.immutable import immutable
from reportgen.report.context import ReportContext

TITLE = "Sample characteristics"
_MAX_ROWS = 60
_STATISTIC_HEADERS = {
    "mean": "Mean",
    "sd": "SD",
    "median": "Median",
    "lower_quartile": "Q1",
    "upper_quartile": "Q3",
}


@immutable
class _Row:
    """A table row. Each sequence has an entry per group, then one for the overall sample."""

    column: ColumnDescriptives
    label: Entry
    texts: Sequence[str] = ()
    counts: Sequence[int] = ()
    summaries: Sequence[SummaryStatistics] = ()
    proportions: Sequence[float] = ()
    std_difference: float | None = None
    is_always_shown: bool = field(default=False, kw_only=True)


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield Table 1, if the config of `context` requests it."""
    if context.analysis.descriptives and (table := build_table_one(context)):
        yield table


def build_table_one(
    context: ReportContext, with_response: bool = True, omitted_columns: Collection[str] = ()
) -> Table | None:
    """Build the table of the sample's characteristics in `context`; None if it would have no row.

    Unless `with_response` is set, the response is included only if `describe` names it.
    `omitted_columns` are left out.
    """
    description, resolved = context.analysis.table_one, context.analysis.inputs.resolved
    if not (with_response or resolved.describe):
        response_columns = resolved.formula.response.expression.columns
        columns = tuple(c for c in description.columns if c.name not in response_columns)
        description = replace(description, columns=columns)
    columns = tuple(c for c in description.columns if c.name not in omitted_columns)
    description = replace(description, columns=columns)
    if not description.columns:
        return None
    headers = [*map(truncate_name, description.groups), "Overall"]
    caption = f"Characteristics of the {context.noun.plural}"
    if description.unit_sizes or not context.config.observation_name:
        caption = "Characteristics of the sample"
    if description.by:
        caption += f", by {context.get_label(description.by)}"
    notes = [*_describe_counts(context, description)]
    if description.is_weighted:
        notes.append("Counts are unweighted, and everything else is weighted.")
    elif resolved.roles.weights:
        notes.append("Unweighted.")
    sizes = _format_sizes(context, description)
    return _build_table(context, description, "table-one", caption, headers, sizes, notes)


def _format_unit_label(context: ReportContext, id_columns: Sequence[str]) -> str:
    return " × ".join(map(context.get_label, id_columns))


def _format_sizes(context: ReportContext, description: TableOne) -> list[Text]:
    """Format each group's size: with units, the count of the smallest and then that of the rows."""
    row_counts = description.sizes.tolist()
    if not description.unit_sizes:
        return [format_markup("*n* = {}", f"{count:,}") for count in row_counts]
    unit_counts = [*description.unit_sizes.values()][-1].tolist()
    return [
        format_markup("*n* = {} ({})", f"{unit_count:,}", context.noun.format_count(row_count))
        for unit_count, row_count in zip(unit_counts, row_counts, strict=True)
    ]


def _describe_counts(context: ReportContext, description: TableOne) -> Iterator[Text]:
    """Yield the notes that say what each row of the table counts, and what the totals include."""
    noun, total = context.noun, int(description.sizes[-1])
    if description.unit_sizes:
        smallest_unit = [*description.unit_sizes][-1]
        yield format_markup("*n* counts each {} once.", _format_unit_label(context, smallest_unit))
        for unit in dict.fromkeys(column.unit_columns for column in description.columns):
            columns = [column for column in description.columns if column.unit_columns == unit]
            labels = format_list(context.get_label(column.name) for column in columns)
            verb = "is" if len(columns) == 1 else "are"
            if not unit:
                yield f"{labels} {verb} described over all {noun.format_count(total)}."
            elif unit != smallest_unit:
                unit_label, count = _format_unit_label(context, unit), columns[0].sizes[-1]
                yield f"{labels} {verb} described once for each {unit_label} ({count:,} in all)."
    if description.by and (ungrouped_count := total - int(description.sizes[:-1].sum())):
        label = context.get_label(description.by)
        yield f"Overall includes {noun.format_count(ungrouped_count)} with no {label}."
    if total > context.model.n:
        yield f"The model is fitted to {context.model.n:,} of the {noun.format_count(total)}."


def build_incomplete_rows_blocks(
    context: ReportContext, incomplete_rows: IncompleteRows
) -> Iterator[Block]:
    """Yield a summary and a table of `incomplete_rows` against the retained rows of `context`."""
    yield Paragraph(describe_incomplete_rows(context.analysis, context.get_label))
    note = format_markup(
        "*p* is from Student’s *t*, or Fisher’s exact test of each level, with Bonferroni’s "
        "adjustment and rows taken as independent. A variable differs when that is significant "
        "and its SMD passes {}.",
        f"{MIN_STD_DIFFERENCE}",
    )
    caption, headers = f"Incomplete {context.noun.plural} beside those kept", ["Kept", "Left out"]
    yield _build_table(
        context,
        incomplete_rows.descriptives,
        "incomplete-rows",
        caption,
        headers,
        [format_markup("*n* = {}", f"{n:,}") for n in incomplete_rows.descriptives.sizes[:-1]],
        [note, "Unweighted."] if context.analysis.inputs.resolved.roles.weights else [note],
        incomplete_rows.p_values,
    )


def _build_table(
    context: ReportContext,
    description: GroupDescriptives,
    name: str,
    caption: str,
    headers: Sequence[str],
    sizes: Sequence[Text],
    extra_notes: Sequence[Text],
    p_values: Sequence[float] = (),
) -> Table:
    rows = [row for column in description.columns for row in _build_rows(context, column)]
    columns = [Column("Variable", "text", [row.label for row in rows])]
    for i, (header, size) in enumerate(zip(headers, sizes, strict=True)):
        texts = [row.texts[i] if row.texts else None for row in rows]
        columns.append(Column(size, "number", texts, header))
    notes: list[Text] = []
    if any(column.is_skewed for column in description.columns):
        notes.append(f"The median and quartiles are given where skewness passes ±{MAX_SKEWNESS}.")
    if any(
        column.levels and column.nonmissing_counts[-1] < column.sizes[-1]
        for column in description.columns
    ):
        notes.append("Percentages are of those with a value.")
    if len(description.groups) > 1:
        columns.append(Column("SMD", "statistic", [row.std_difference for row in rows]))
        qualifier = ", for the two that differ most" if len(description.groups) > 2 else ""
        notes.append(f"SMD is the standardised mean difference between the groups{qualifier}.")
    if p_values:
        p_by_name = {
            column.name: p for column, p in zip(description.columns, p_values, strict=True)
        }
        # Popping leaves each variable's p-value on its first row only.
        row_p_values = [p_by_name.pop(row.column.name, None) for row in rows]
        columns.append(Column(format_markup("Adjusted *p*"), "p", row_p_values))
    for i, header in enumerate(headers):
        columns += _build_workbook_columns(rows, i, header)
    return Table(
        name,
        caption,
        tuple(columns),
        (*notes, *extra_notes),
        row_limit=_MAX_ROWS,
        row_groups=[None if r.is_always_shown else context.get_label(r.column.name) for r in rows],
    )


def _build_workbook_columns(rows: Sequence[_Row], group_index: int, group: str) -> Iterator[Column]:
    """Yield workbook-only columns for the statistics that the printed cells combine as text."""
    counts = [row.counts[group_index] if row.counts else None for row in rows]
    yield Column(format_markup("*n*"), "integer", counts, group, workbook_only=True)
    proportions = [row.proportions[group_index] if row.proportions else None for row in rows]
    yield Column("Share", "share", proportions, group, workbook_only=True)
    for key, header in _STATISTIC_HEADERS.items():
        values = [
            getattr(row.summaries[group_index], key) if row.summaries else None for row in rows
        ]
        yield Column(header, "rough", values, group, workbook_only=True)


def _build_rows(context: ReportContext, column: ColumnDescriptives) -> Iterator[_Row]:
    differences, valid_counts = column.std_differences.tolist(), column.nonmissing_counts.tolist()
    if column.levels:
        yield _Row(column, format_markup("{}, *n* (%)", context.get_label(column.name)))
        parts = (column.levels, column.counts.tolist(), column.proportions.tolist(), differences)
        for level, counts, proportions, difference in zip(*parts, strict=True):
            texts = [
                "" if math.isnan(proportion) else f"{n:,} ({100 * proportion:.1f})"
                for n, proportion in zip(counts, proportions, strict=True)
            ]
            label = Cell(truncate_name(level), indented=True)
            yield _Row(column, label, texts, counts, (), proportions, difference)
    else:
        origin = context.get_date_origin(column.name)
        name = (
            context.get_label(column.name) if origin else context.get_label_with_unit(column.name)
        )
        use_median = bool(column.is_skewed or origin)
        statistic_label = "*Mdn* [Q1, Q3]" if use_median else "*M* (*SD*)"
        if not context.number_style.apa:
            statistic_label = "median [Q1, Q3]" if use_median else "mean (SD)"
        texts = [
            _format_summary(context, column, summary, use_median) for summary in column.statistics
        ]
        summaries = () if origin else column.statistics
        yield _Row(
            column,
            format_markup("{}, " + statistic_label, name),
            texts,
            valid_counts,
            summaries,
            (),
            differences[0],
        )
    if any(missing_counts := (column.sizes - column.nonmissing_counts).tolist()):
        texts = [f"{n:,}" for n in missing_counts]
        yield _Row(
            column, Cell("Missing", indented=True), texts, missing_counts, is_always_shown=True
        )


def _format_summary(
    context: ReportContext, column: ColumnDescriptives, summary: SummaryStatistics, use_median: bool
) -> str:
    """Format `summary` as "median [Q1, Q3]" if `use_median`, otherwise as "mean (SD)".

    Values are rounded to the third significant digit of the overall IQR or SD, so that all groups
    have the same number of decimals.
    """
    overall, origin = column.statistics[-1], context.get_date_origin(column.name)
    iqr = overall.upper_quartile - overall.lower_quartile
    spread = iqr if use_median and iqr else overall.sd
    quartiles = (
        value
        for group_summary in column.statistics
        for value in (
            group_summary.lower_quartile,
            group_summary.median,
            group_summary.upper_quartile,
        )
    )
    all_integers = use_median and all(
        value % 1 == 0 for value in quartiles if not math.isnan(value)
    )

    def format_value(value: float) -> str:
        if origin:
            timestamp = origin + timedelta(days=value, seconds=30)  # round to the minute
            return f"{timestamp:%Y-%m-%d}" if spread > 2 else f"{timestamp:%Y-%m-%d %H:%M}"
        if all_integers:
            return context.number_style.format_to_decimals(value, "number", 0)
        return context.number_style.format_to_spread(value, spread)

    if math.isnan(summary.mean):
        return ""
    if use_median:
        q1, q3 = format_value(summary.lower_quartile), format_value(summary.upper_quartile)
        return f"{format_value(summary.median)} [{q1}, {q3}]"
    if math.isnan(summary.sd):
        return format_value(summary.mean)
    return f"{format_value(summary.mean)} ({format_value(summary.sd)})"
