"""The table of a model's estimates, with only the columns that a journal prints."""

from collections.abc import Iterator
from dataclasses import replace

from reportgen.document.tables import Column, Table
from reportgen.document.text import Text, format_markup, to_plain_text
from reportgen.report.context import ReportContext
from reportgen.report.prose.absorbed import format_absorbed_factors
from reportgen.report.prose.multiple_comparisons import describe_unadjusted_p_values
from reportgen.report.sections.coefficients import build_coefficient_table
from reportgen.report.tables.journal import JournalStyle

_MAX_ROWS = 60


def build_estimates_table(context: ReportContext) -> Iterator[Table]:
    """Yield the coefficient table of `context` without its diagnostics.

    Where coefficients have ratios, those replace the coefficients and their standard errors.
    """
    table = build_coefficient_table(context, context.diagnostics, "coefficients", "Estimates")
    is_apa, scale = context.number_style.apa, context.model.scale
    columns = {to_plain_text(column.header): column for column in table.columns[1:]}
    omitted = {"VIF", "Beta"} if is_apa else {"VIF", "Beta", "t", "z", "DF"}
    ratio_header = scale.terminology.ratio.capitalize()
    has_ratios = ratio_header in columns
    if has_ratios and not is_apa:
        omitted |= {"Estimate", "SE"}
        columns[ratio_header] = _copy_placeholders(columns["Estimate"], columns[ratio_header])
    if "p" in columns:
        columns["p"] = columns.pop("p")  # last
    stub, kept = table.columns[0], [c for header, c in columns.items() if header not in omitted]
    notes = tuple(_iter_notes(context, "β" in columns, has_ratios))
    table = replace(table, columns=(stub, *kept), notes=notes, row_limit=_MAX_ROWS)
    if has_ratios and stub.entries[0] == "Constant" and len(table) > 1:
        table = _blank_constant_ratio(table, ratio_header) if is_apa else _drop_first_row(table)
    yield table


def _drop_first_row(table: Table) -> Table:
    rows = range(1, len(table))
    return replace(
        table,
        columns=tuple(column.take(rows) for column in table.columns),
        rules_above=frozenset(i - 1 for i in table.rules_above if i > 1),
        row_groups=table.row_groups[1:],
    )


def _blank_constant_ratio(table: Table, ratio_header: str) -> Table:
    """Blank the ratio and its limits in the first row of `table`, since a constant is no ratio."""
    columns = (
        replace(column, entries=[None, *column.entries[1:]])
        if column.header in (ratio_header, "Lower", "Upper")
        else column
        for column in table.columns
    )
    return replace(table, columns=tuple(columns))


def _copy_placeholders(source: Column, target: Column) -> Column:
    """Return `target` with the text entries of `source`, such as "reference"."""
    pairs = zip(source.entries, target.entries, strict=True)
    return replace(target, entries=[a if isinstance(a, str) else b for a, b in pairs])


def _iter_notes(context: ReportContext, has_beta: bool, has_ratios: bool) -> Iterator[Text]:
    model = context.model
    yield format_markup("*N* = {}.", f"{model.n:,}")
    if has_ratios:
        yield "Each ratio and its CI are for one unit, or against the reference level."
    yield from (measure.note for measure in context.inference.coefficient_measures)
    if has_beta:
        yield "β is the coefficient in standard deviations."
    if any(len(term.columns) > 1 for term in model.design.formula.terms):
        yield (
            "A term inside an interaction is the effect where the other terms of that interaction "
            "are 0 or at their reference level."
        )
    if model.parameters.absorbed_rank:
        yield f"Fixed effects for {format_absorbed_factors(context, model)} are not shown."
    if note := describe_unadjusted_p_values(context):
        yield note
    yield from JournalStyle(context).build_unit_notes(model.design.formula.terms)
