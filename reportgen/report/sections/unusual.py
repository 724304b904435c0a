"""The unusual observations section: rows with a large residual or high leverage."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from reportgen.analysis.findings.influence import summarize_unusual_rows
from reportgen.arrays import IntArray
from reportgen.diagnostics.influence import LARGE_RESIDUAL, Influence
from reportgen.document.report import Block, Paragraph
from reportgen.document.tables import Column, Ranking, Table
from reportgen.models.capabilities import HasInfluence, get_leverage_unavailable_reason
from reportgen.models.glm.base import HasDeviance
from reportgen.report.context import ReportContext, build_data_column, to_float_list
from reportgen.report.findings.base import describe_findings
from reportgen.report.plots.scatter_panels import select_top_predictors

TITLE = "Unusual observations"
REQUIRES = HasInfluence
_MAX_ROWS, _MAX_PREDICTORS = 20, 7


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the flagged rows for `context`, or the largest residuals if leverage is unavailable."""
    influence = context.diagnostics.get(Influence)
    model = influence.model
    if model.is_exact:
        yield Paragraph("The fit is exact, so no row is judged unusual.")
        return
    if get_leverage_unavailable_reason(model):
        yield Paragraph(f"No row is flagged, because {get_leverage_unavailable_reason(model)}.")
        yield _build_largest_residuals_table(context)
        return
    yield Paragraph(describe_findings(context, [summarize_unusual_rows(context.analysis)]))
    distances = np.nan_to_num(influence.cooks_distance[influence.flagged_indices], nan=np.inf)
    selected = np.sort(context.select_largest(distances, _MAX_ROWS))
    if not len(rows := influence.flagged_indices[selected]):
        return
    build_table = partial(
        Table,
        row_limit=_MAX_ROWS,
        ranking=Ranking(to_float_list(distances[selected]), "those of the largest Cook’s distance"),
        rows_not_built=len(distances) - len(rows),
    )
    if isinstance(model, HasDeviance):
        residual_rule = f"standardised deviance residual beyond ±{LARGE_RESIDUAL}"
    else:
        residual_rule = (
            f"standardised residual beyond ±{LARGE_RESIDUAL}, as expected of about 5% of rows"
        )
    leverage_limit = context.format_number(influence.leverage_limit)
    notes = [f"R: {residual_rule}. X: leverage above {leverage_limit}."]
    if model.unit_leverage_mask[rows].any():
        notes.append("A blank marks a measure that is undefined at leverage 1.")
    yield build_table(
        "unusual",
        "Unusual observations",
        (
            *build_row_id_columns(context, rows),
            Column("Observed", "rough", to_float_list(model.design.y[rows])),
            Column("Fit", "rough", to_float_list(model.fitted[rows])),
            Column("Raw", "rough", to_float_list(model.residuals[rows]), "Residual"),
            Column("Std", "statistic", to_float_list(influence.standardised[rows]), "Residual"),
            Column(
                "Deleted",
                "statistic",
                to_float_list(influence.compute_deleted_residuals(rows)),
                "Residual",
            ),
            Column("Leverage", "rough", to_float_list(model.leverage[rows])),
            Column("Cook’s D", "rough", to_float_list(influence.cooks_distance[rows])),
            Column("Flag", "text", [" ".join(influence.get_flags(row)) for row in rows]),
        ),
        tuple(notes),
    )
    names, truncation_notes = select_top_predictors(context, model.design, _MAX_PREDICTORS)
    if names:
        subsample = model.design.sample.take(rows)
        yield build_table(
            "unusual-predictors",
            "Predictors of the unusual observations",
            (
                *build_row_id_columns(context, rows),
                *(build_data_column(context, subsample, n) for n in names),
            ),
            truncation_notes,
        )


def _build_largest_residuals_table(context: ReportContext) -> Table:
    influence = context.diagnostics.get(Influence)
    model, rows = influence.model, influence.largest_residual_indices
    qualifier = "weighted " if model.design.weights is not None else ""
    return Table(
        "unusual",
        f"The rows with the largest {qualifier}residuals",
        (
            *build_row_id_columns(context, rows),
            Column("Observed", "rough", to_float_list(model.design.y[rows])),
            Column("Fit", "rough", to_float_list(model.fitted[rows])),
            Column("Residual", "rough", to_float_list(model.residuals[rows])),
        ),
    )


def build_row_id_columns(context: ReportContext, indices: IntArray) -> list[Column]:
    """Build the row number column, and any ID column, for the sample `indices` of `context`."""
    row_numbers = context.analysis.sample.row_numbers[indices]
    columns = [Column("Row", "index", to_float_list(row_numbers))]
    if id_column := context.analysis.inputs.resolved.id:
        columns.append(Column(context.get_label(id_column), "text", context.get_row_names(indices)))
    return columns
