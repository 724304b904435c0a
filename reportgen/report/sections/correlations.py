"""The correlations section: the full matrix or, with many predictors, its largest entries."""

import math
from collections.abc import Iterator

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.diagnostics.correlations import STRONG_CORRELATION, Correlations
from reportgen.document.report import Block, Paragraph
from reportgen.document.tables import Cell, Column, Entry, Table
from reportgen.document.text import format_markup
from reportgen.formatting import format_list
from reportgen.report.context import P, ReportContext, to_float_list

TITLE = "Correlations"
_MAX_MATRIX_SIZE = 21  # variables, including the response
_MAX_MATRIX_COLUMNS = 7
_MAX_LISTED_PAIRS = 15


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield a summary of strong correlations and the correlation tables for `context`."""
    correlations = context.analysis.correlations
    if not correlations.columns:
        return
    per_trial = " per trial" if context.model.design.trials is not None else ""
    names = [context.response_label + per_trial, *map(context.get_label, correlations.columns)]
    # Row and column indices of each pair of predictors; index 0 is the response.
    a, b = (index + 1 for index in np.triu_indices(len(correlations.columns), 1))
    abs_r = np.nan_to_num(np.abs(correlations.r[a, b]))
    order = context.select_largest(abs_r, _MAX_LISTED_PAIRS)
    strong_count = int(np.count_nonzero(abs_r > STRONG_CORRELATION))
    threshold = f"±{STRONG_CORRELATION}"
    if strong_count:
        pairs = []
        for i in order[: min(strong_count, 4)]:
            r_text = context.format_number(correlations.r[a[i], b[i]], "unit")
            pairs.append(f"{names[a[i]]} with {names[b[i]]} ({r_text})")
        remainder = [f"{strong_count - 4:,} more pairs"] if strong_count > 4 else []
        yield Paragraph(
            f"Some predictors are correlated beyond {threshold}, which makes their separate "
            f"contributions hard to tell apart: {format_list(pairs + remainder)}."
        )
    elif len(a):
        yield Paragraph(f"No two predictors are correlated beyond {threshold}.")
    if context.model.estimation:
        yield Paragraph(
            f"These correlations pool all the {context.noun.plural}. Their p-values ignore the "
            "grouping, and are "
            "not tests of the effects."
        )
    if len(names) == 2 and np.isfinite(correlations.r).all():
        yield _describe_single_correlation(context, correlations, names)
        return
    if len(names) <= _MAX_MATRIX_SIZE:
        yield from _build_matrix_tables(correlations, names, bool(strong_count))
        return
    abs_response_r = np.nan_to_num(np.abs(correlations.r[0, 1:]))
    top_predictors = context.select_largest(abs_response_r, _MAX_LISTED_PAIRS) + 1
    left = np.append(np.zeros_like(top_predictors), a[order])
    right = np.append(top_predictors, b[order])
    r = correlations.r[left, right]
    yield Table(
        "correlations",
        "Pearson correlations, from the strongest",
        (
            Column("Variable", "text", [names[i] for i in left]),
            Column("With", "text", [names[i] for i in right]),
            Column(
                format_markup("*r*"),
                "unit",
                [
                    _build_correlation_cell(v, i)
                    for v, i in zip(to_float_list(r), left.tolist(), strict=True)
                ],
            ),
            Column(P, "p", to_float_list(correlations.compute_p_values(r))),
        ),
        (f"First with the response, then among the predictors; † marks those beyond {threshold}.",),
        rules_above=frozenset({len(top_predictors)}),
        row_limit=2 * _MAX_LISTED_PAIRS,
        row_groups=["the response"] * len(top_predictors) + [""] * len(order),
        rows_not_built=len(a) + len(correlations.columns) - len(r),
    )


def _describe_single_correlation(
    context: ReportContext, correlations: Correlations, names: list[str]
) -> Paragraph:
    r, p = correlations.r[0, 1], correlations.compute_p_values(correlations.r)[0, 1]
    statistics = context.format_number(r, "unit"), context.format_p_value(p)
    return Paragraph(
        format_markup("The Pearson correlation of {} with {} is {} ({}).", *names, *statistics)
    )


def _build_matrix_tables(
    correlations: Correlations, names: list[str], has_strong_pairs: bool
) -> Iterator[Table]:
    """Yield the lower triangle, split into tables of at most `_MAX_MATRIX_COLUMNS` columns."""
    p: FloatArray = correlations.compute_p_values(correlations.r)
    is_numbered = len(names) > 7 or max(map(len, names)) > 24
    labels = [f"{i}. {name}" if is_numbered else name for i, name in enumerate(names, 1)]
    notes = ["Each correlation has its two-sided p-value beneath it."]
    if has_strong_pairs:
        notes.append(f"† Two predictors correlated beyond ±{STRONG_CORRELATION}.")
    if np.isnan(correlations.r).any():
        notes.append("A blank marks a column that does not vary.")

    def build_column(j: int, rows: range) -> Column:
        cells: list[Entry] = []
        for i in rows:
            cells.append(_build_correlation_cell(float(correlations.r[i, j]), j) if j < i else None)
            cells.append(Cell(float(p[i, j]), "p", bracketed=True) if j < i else None)
        return Column(str(j + 1) if is_numbered else names[j], "unit", cells)

    column_count = len(names) - 1
    width = math.ceil(column_count / math.ceil(column_count / _MAX_MATRIX_COLUMNS))
    for first in range(0, column_count, width):
        column_indices = range(first, min(first + width, column_count))
        # With numbered headers, the first row has no entries but gives the first column's name.
        rows = range(first if is_numbered else first + 1, len(names))
        stub = Column("Variable", "text", [entry for i in rows for entry in (labels[i], "")])
        yield Table(
            f"correlations-{first + 1}" if first else "correlations",
            f"Pearson correlations, from variable {first + 1}" if first else "Pearson correlations",
            (stub, *(build_column(j, rows) for j in column_indices)),
            tuple(notes),
            paired_rows=len(rows),
        )


def _build_correlation_cell(r: float, variable_index: int) -> Cell:
    """Build a cell of `r`, flagged if strong, unless `variable_index` is 0 (the response)."""
    is_strong = bool(variable_index) and abs(r) > STRONG_CORRELATION
    return Cell(r, mark="†" if is_strong else "", strong=is_strong)
