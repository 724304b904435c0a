"""The tables of a model of categories."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from reportgen.analysis.categories.probabilities import ProbabilityGrid
from reportgen.analysis.effects.scales import Interval, transform_log_ratios
from reportgen.document.sanitization import truncate_name
from reportgen.document.tables import Cell, Column, Entry, Table
from reportgen.document.text import Text, to_plain_text
from reportgen.formatting import NumberKind
from reportgen.inference.estimates import concatenate_estimates
from reportgen.models.categorical.base import HasThresholds
from reportgen.report.categories.equations import describe_reference
from reportgen.report.categories.wording import (
    CategoryFormatter,
    count_percentage_decimals,
    format_percentage_value,
)
from reportgen.report.context import P, ReportContext, build_estimate_columns, to_float_list
from reportgen.report.sections.coefficients import build_coefficient_table

_MAX_ROWS = 60
_MAX_CLASSIFIED_CATEGORIES = 12


def list_probability_notes(context: ReportContext) -> tuple[str, ...]:
    """Return the notes that say how the probabilities of `context` treat the other variables."""
    effects = context.analysis.effects
    notes = [f"Predictions are averaged over the fitted {context.noun.plural}."]
    if effects.has_balanced_means:
        notes = ["Other numbers are at their means, and other factors are averaged in log odds."]
    elif any(len(term.columns) > 1 for term in context.model.design.formula.terms):
        notes.append(
            "An interacting number that is not shown is at its mean, and the levels of an "
            "interacting factor have equal weight."
        )
    else:
        return tuple(notes)
    if effects.focal_predictor:
        notes.append("For the focal predictor alone, every other column is as observed.")
    return tuple(notes)


def build_outcome_table(
    context: ReportContext, name: str, caption: str, headers: Sequence[str]
) -> Table:
    """Build the coefficient table of `context`, with the `headers` of each outcome side by side.

    `name` identifies the table, and `caption` starts its caption.
    """
    columns: list[Column] = []
    for outcome, effects in context.analysis.effects.equations.items():
        table = build_coefficient_table(context, effects.diagnostics, name, caption)
        stub, estimates, *_ = table.columns
        by_header = {to_plain_text(column.header): column for column in table.columns}
        first, *others = (by_header[header] for header in headers if header in by_header)
        pairs = zip(estimates.entries, first.entries, strict=True)
        first = replace(first, entries=[a if isinstance(a, str) else b for a, b in pairs])
        columns += [replace(c, spanner=truncate_name(outcome)) for c in (first, *others)]
    notes = [describe_reference(context), *table.notes[:1]]
    if "Lower" in headers:
        notes.append(
            f"Lower and Upper are the {context.confidence_level} confidence limits of the ratio, "
            "which is for one unit or level. This table is not adjusted for multiple comparisons."
        )
    if context.model.parameters.nonfinite_indices:
        notes.append("Separation leaves some estimates not finite.")
    return replace(table, columns=(stub, *columns), notes=tuple(notes))


def build_ratio_table(context: ReportContext, with_p_values: bool = False) -> Table:
    """Build the odds ratios of each outcome of `context` side by side, without the constant."""
    headers = [context.model.scale.terminology.ratio.capitalize(), "Lower", "Upper"]
    table = build_outcome_table(context, "ratios", "Odds ratios", headers + ["p"] * with_p_values)
    rows = range(context.model.design.formula.intercept, len(table))
    columns = tuple(column.take(rows) for column in table.columns)
    return replace(table, columns=columns, row_groups=table.row_groups[rows.start :])


def build_threshold_table(context: ReportContext) -> Iterator[Table]:
    """Yield the table of the thresholds of `context`, if its model has them."""
    words = CategoryFormatter(context)
    thresholds, labels = words.results.thresholds, words.level_labels
    if thresholds is None or not isinstance(context.model, HasThresholds):
        return
    names = [f"{lower} | {upper}" for lower, upper in pairwise(labels)]
    notes = [
        "A threshold is the log odds of the lower category, or of one below it, where every term "
        "is 0."
    ]
    if np.isnan(thresholds.estimate).any():
        notes.append("A blank marks one that separation leaves with no finite estimate.")
    columns = build_estimate_columns(context, "Estimate", Interval.from_estimates(thresholds))
    yield Table(
        "thresholds",
        f"Thresholds of {words.response}",
        (Column("Between", "text", names), *columns),
        tuple(notes),
    )


def _format_cell(words: CategoryFormatter, grid: ProbabilityGrid, cell: Sequence[float]) -> str:
    pairs = zip(grid.predictors, cell, strict=True)
    return ", ".join(words.format_value(predictor, value) for predictor, value in pairs)


def build_probability_table(context: ReportContext) -> Iterator[Table]:
    """Yield the adjusted probabilities of `context`, with a column for each category."""
    words = CategoryFormatter(context)
    results = words.results
    grids = [results.get_grid(predictor.name) for predictor in results.predictors]
    grids += [results.get_grid(*names) for names in results.interactions]
    if not grids:
        return
    names = [" × ".join(context.get_label(p.name) for p in grid.predictors) for grid in grids]
    groups = [name for name, grid in zip(names, grids, strict=True) for _ in grid.cells]
    columns = [
        Column("Variable", "text", groups),
        Column("Value", "text", [_format_cell(words, g, cell) for g in grids for cell in g.cells]),
    ]
    for index, label in enumerate(words.level_labels):
        table = concatenate_estimates([g.take_category(index) for g in grids]).scale_by(100)
        errors = to_float_list(table.std_error)
        texts: list[Entry] = [
            _format_percentage(value, error)
            for value, error in zip(table.estimate.tolist(), errors, strict=True)
        ]
        columns.append(Column(label, "number", texts, words.response))
        for header, values in (
            ("%", table.estimate),
            ("SE", table.std_error),
            ("Lower", table.ci_low),
            ("Upper", table.ci_high),
        ):
            columns.append(
                Column(header, "number", to_float_list(values), label, workbook_only=True)
            )
    notes = ["Standard errors are in parentheses.", *list_probability_notes(context)]
    if any(p.shape not in ("factor", "binary") for p in results.predictors):
        notes.append(
            "A number is at its mean and one SD either side, unless other values were set."
        )
    if any(np.isnan(grid.matrix).any() for grid in grids):
        notes.append("A blank marks what the data cannot estimate.")
    yield Table(
        "probabilities",
        f"Adjusted probability (%) of each category of {words.response}",
        tuple(columns),
        tuple(notes),
        frozenset(accumulate(len(grid.cells) for grid in grids[:-1])),
        row_limit=_MAX_ROWS,
        row_groups=groups,
    )


def _format_percentage(value: float, error: float) -> str:
    """Format `value` and its standard `error` to one decimal, or two if the error needs them."""
    if np.isnan(error):
        return "" if np.isnan(value) else f"{value:.1f}"
    decimals = count_percentage_decimals(error)
    return f"{format_percentage_value(value, error)} ({error:.{decimals}f})"


def build_focal_probability_table(context: ReportContext) -> Iterator[Table]:
    """Yield the probabilities by the focal predictor of `context`, and their comparisons."""
    words = CategoryFormatter(context)
    if not ((contrasts := words.results.focal_contrasts) and contrasts.pairs):
        return
    grid, count = contrasts.grid, len(words.levels)
    labels = [_format_cell(words, grid, cell) for cell in grid.cells]
    stub = [Column("Category", "text", list(words.level_labels) * len(contrasts.pairs))]
    headers = [labels[i] for i in contrasts.pairs[0]]
    if len(contrasts.pairs) > 1:
        names = [
            f"{labels[i]} against {labels[j]}" for i, j in contrasts.pairs for _ in range(count)
        ]
        stub.insert(0, Column("Comparison", "text", names))
        headers = ["First", "Second"]
    columns = []
    for header, cells in zip(headers, zip(*contrasts.pairs, strict=True), strict=True):
        percentages = to_float_list(100 * grid.matrix[list(cells)].ravel())
        columns.append(
            Column(header, "number", [Cell(v, decimals=1) for v in percentages], "Probability (%)")
        )
    for spanner, interval in (
        ("Difference (points)", Interval.from_estimates(contrasts.differences.scale_by(100))),
        ("Ratio", transform_log_ratios(contrasts.log_ratios)),
    ):
        estimate, _, low, high = build_estimate_columns(context, "Estimate", interval)
        columns += [replace(column, spanner=spanner) for column in (estimate, low, high)]
        if not interval.is_ratio:
            columns.append(Column(P, "p", to_float_list(contrasts.differences.p_value), spanner))
    notes: list[Text] = [
        f"Predictions are averaged over the fitted {context.noun.plural}, with every other "
        f"variable as observed. Lower and Upper are {context.confidence_level} confidence limits, "
        "with no adjustment for multiple comparisons."
    ]
    yield Table(
        "focal-probabilities",
        f"Adjusted probabilities of {words.response} by "
        f"{context.get_label(grid.predictors[0].name)}",
        (*stub, *columns),
        tuple(notes),
        frozenset(range(count, count * len(contrasts.pairs), count)),
        row_limit=_MAX_ROWS,
    )


def build_classification_table(context: ReportContext) -> Iterator[Table]:
    """Yield the observed against the most probable categories of the fitted rows of `context`."""
    words = CategoryFormatter(context)
    if len(words.levels) > _MAX_CLASSIFIED_CATEGORIES or not context.model.parameters.df_model:
        return
    totals = words.results.classification
    is_weighted = context.model.design.weights is not None
    table = np.vstack([totals, totals.sum(axis=0)])
    kind: NumberKind = "number" if is_weighted else "integer"
    correct = np.append(totals.diagonal(), totals.trace()) / table.sum(axis=1)
    yield Table(
        "classification",
        f"Classification of the fitted {context.noun.plural}",
        (
            Column("Observed", "text", [*words.level_labels, "Total"]),
            *(
                Column(label, kind, to_float_list(values), "Most probable category")
                for label, values in zip(words.level_labels, table.T, strict=True)
            ),
            Column("Total", kind, to_float_list(table.sum(axis=1))),
            Column("Correct", "share", to_float_list(correct)),
        ),
        ("The counts are sums of weights.",) if is_weighted else (),
        frozenset({len(totals)}),
    )
