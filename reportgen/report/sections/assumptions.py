"""The assumptions section: check results, influence diagnostics and the sensitivity refit."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from reportgen.analysis.findings.influence import find_sensitivity
from reportgen.analysis.findings.registry import Topic
from reportgen.analysis.model_checking.sensitivity import Sensitivity
from reportgen.arrays import iter_row_blocks
from reportgen.diagnostics.base import CheckResults
from reportgen.diagnostics.checks.base import CHECK_ALPHA
from reportgen.diagnostics.checks.independence import Independence
from reportgen.diagnostics.influence import Influence
from reportgen.document.plots import Axis, Figure, Panel, ReferenceLine
from reportgen.document.report import Block, Heading, Notice, Paragraph
from reportgen.document.snapshot import CHECK_NAMES, STATUS_NAMES
from reportgen.document.tables import Cell, Column, Ranking, Table
from reportgen.document.text import format_markup
from reportgen.document.truncation import select_round_robin
from reportgen.formatting import format_list
from reportgen.models.capabilities import get_leverage_unavailable_reason
from reportgen.report.context import P, ReportContext, to_float_list
from reportgen.report.findings.base import describe_findings
from reportgen.report.findings.check_summaries import build_check_summary
from reportgen.report.findings.influence import format_test_name
from reportgen.report.plots.scatter_panels import BinnedYValues, ScatterPlotBuilder
from reportgen.report.sections.unusual import build_row_id_columns

TITLE = "Assumptions"
_MAX_INFLUENTIAL_ROWS = 3
_MAX_DFBETAS = 5
_MAX_COEFFICIENTS = 20


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the checks table for `context` and, if leverage is available, the influence blocks."""
    checks = context.analysis.check_results
    if checks is None:
        yield Notice("The fit is exact, so there are no residuals to check.")
        return
    if note := context.inference.traits.checks_note:
        yield Paragraph(note)
    if checks.results:
        yield _build_checks_table(context, checks)
    if get_leverage_unavailable_reason(context.model) or not context.model.df_residual:
        return
    if not context.inference.traits.has_row_influence:
        return
    yield Heading("Influence")
    if "outliers" not in context.inference.traits.omitted_checks:
        yield _build_influence_figure(context)
        yield _build_influential_rows_table(context)
    if sensitivity := context.analysis.sensitivity:
        yield Paragraph(describe_findings(context, find_sensitivity(context.analysis)))
        yield _build_sensitivity_table(context, sensitivity)
    else:
        yield Paragraph("Too little would remain to refit without the most influential rows.")


def _build_checks_table(context: ReportContext, checks: CheckResults) -> Table:
    summaries = {
        name: build_check_summary(result, context) for name, result in checks.results.items()
    }
    concerns = {finding.kind: finding for finding in context.findings.get(Topic.CONCERN)}
    rows = [(summaries[name], status) for name, status in checks.statuses.items()]
    findings = [
        describe_findings(context, [concerns[name]])
        if status == "concern"
        else summaries[name].describe_status(status)
        for name, status in checks.statuses.items()
    ]
    independence = checks.results.get(Independence.name)
    has_serial_test = isinstance(independence, Independence) and independence.has_serial_test
    order = "in the order of the file, and " if has_serial_test else ""
    independence_note = f" Independence is judged {order}by any column that groups the rows."
    return Table(
        "assumptions",
        "Report card",
        (
            Column("Check", "text", [CHECK_NAMES[name] for name in checks.statuses]),
            Column(
                "Verdict", "text", [Cell(STATUS_NAMES[s], strong=s == "concern") for _, s in rows]
            ),
            Column("Finding", "text", findings),
            Column("Evidence", "text", [summary.evidence for summary, _ in rows]),
        ),
        (
            format_markup(
                "A test raises a concern when *p* < {} and the departure is large enough to "
                "matter.{}",
                context.format_probability(CHECK_ALPHA),
                independence_note if independence else "",
            ),
        ),
    )


def _build_influence_figure(context: ReportContext) -> Figure:
    influence, plots = context.diagnostics.get(Influence), ScatterPlotBuilder(context)
    residuals = BinnedYValues(np.nan_to_num(influence.standardised))
    distances = BinnedYValues(np.nan_to_num(influence.cooks_distance))
    threshold_lines = [ReferenceLine(y=y, dashed=True) for y in (-2, 2)]
    threshold_lines.append(ReferenceLine(x=influence.leverage_limit, dashed=True))
    row_numbers = context.analysis.sample.row_numbers.astype(float)
    max_index = int(np.argmax(distances.values))
    max_distance = context.format_number(distances.values[max_index])
    notes = ["Rows beyond a dashed line are flagged as unusual."]
    if influence.model.unit_leverage_mask.any():
        notes.append("Rows at leverage 1 have neither measure, and are drawn at 0.")
    return Figure(
        "influence",
        "Leverage and Cook’s distance",
        "Standardised residuals against leverage, and Cook’s distance in row order. The largest "
        f"distance is {max_distance}, in {context.format_row(max_index)}.",
        (
            Panel(
                Axis("Leverage"),
                Axis("Standardised residual"),
                (
                    *threshold_lines,
                    *plots.build_scatter_layers(influence.model.leverage, residuals),
                ),
            ),
            Panel(
                Axis("Row", integer_ticks=True),
                Axis("Cook’s distance"),
                (ReferenceLine(y=0), *plots.build_scatter_layers(row_numbers, distances)),
            ),
        ),
        columns=2,
        notes=tuple(notes),
    )


def _build_influential_rows_table(context: ReportContext) -> Table:
    model, influence = context.model, context.diagnostics.get(Influence)
    total_count = max(len(influence.influential_indices), _MAX_INFLUENTIAL_ROWS)
    rows = influence.find_most_influential(
        total_count if context.include_all_rows else _MAX_INFLUENTIAL_ROWS
    )
    names = context.get_coefficient_labels(model.design)
    terms = context.get_coefficient_term_labels(model.design)
    top_dfbetas = influence.compute_dfbetas(rows[:_MAX_INFLUENTIAL_ROWS])
    max_dfbetas = np.nan_to_num(np.abs(top_dfbetas), nan=-1).max(axis=0)
    coefficient_indices = select_round_robin(terms, _MAX_DFBETAS, to_float_list(max_dfbetas))
    blocks = iter_row_blocks(len(rows), len(names))
    dfbetas = np.vstack(
        [influence.compute_dfbetas(rows[block])[:, coefficient_indices] for block in blocks]
    )
    truncation_note = (
        f" Shown are {len(coefficient_indices)} coefficients, of the terms that move most."
        if len(coefficient_indices) < len(names)
        else ""
    )
    notes = [
        "How far each row moves its own fit (DFFITS) and each coefficient (DFBETAS), in "
        f"standard errors.{truncation_note}"
    ]
    if total_count > _MAX_INFLUENTIAL_ROWS:
        notes.append("The rows are those whose Cook’s distance passes 4/n.")
    return Table(
        "influence-rows",
        f"The most influential {context.row_noun.plural}",
        (
            *build_row_id_columns(context, rows),
            Column("Cook’s D", "rough", to_float_list(influence.cooks_distance[rows])),
            Column("DFFITS", "ratio", to_float_list(influence.compute_dffits(rows))),
            *(
                Column(names[j], "ratio", to_float_list(v), "DFBETAS")
                for j, v in zip(coefficient_indices, dfbetas.T, strict=True)
            ),
        ),
        tuple(notes),
        row_limit=_MAX_INFLUENTIAL_ROWS,
        rows_not_built=total_count - len(rows),
    )


def _build_sensitivity_table(context: ReportContext, sensitivity: Sensitivity) -> Table:
    before, after = context.inference.coefficients, sensitivity.inference.coefficients
    names = context.get_coefficient_labels(context.model.design)
    shifts = np.nan_to_num(np.abs(after.estimate - before.estimate) / before.std_error)
    changes = sensitivity.coefficient_changes
    # Rank coefficients with a reported change above all others, then by standardised shift.
    ranking = shifts + np.where([bool(change) for change in changes], 1e6, 0)
    errors = to_float_list(before.std_error)
    refit_header = "Without those rows" if len(sensitivity.row_indices) > 1 else "Without that row"
    key, metric_label = (
        ("s", "S")
        if "s" in sensitivity.inference.model.fit_statistics
        else ("deviance", "The deviance")
    )
    values = [
        context.format_number(model.fit_statistics[key])
        for model in (context.model, sensitivity.inference.model)
    ]
    notes = [
        f"{metric_label} goes from {values[0]} to {values[1]}. "
        "The rest of this report keeps these rows."
    ]
    return Table(
        "sensitivity",
        f"Sensitivity to the most influential {context.row_noun.plural}",
        (
            Column("Term", "text", names),
            Column("Estimate", "number", to_float_list(before.estimate), "All rows", errors),
            Column(P, "p", to_float_list(before.p_value), "All rows"),
            Column("Estimate", "number", to_float_list(after.estimate), refit_header, errors),
            Column(P, "p", to_float_list(after.p_value), refit_header),
            Column(
                "Coefficient",
                "text",
                [Cell(change.capitalize() or "Same", strong=bool(change)) for change in changes],
            ),
        ),
        (*notes, *_describe_changed_tests(context, sensitivity)),
        row_limit=_MAX_COEFFICIENTS,
        row_groups=context.get_coefficient_term_labels(context.model.design),
        ranking=Ranking(to_float_list(ranking), "those that change most"),
    )


def _describe_changed_tests(context: ReportContext, sensitivity: Sensitivity) -> Iterator[str]:
    """Yield a note with the p-values of the changed tests, which need not be any coefficient's."""
    format_p = partial(context.format_number, kind="p")
    if changes := [
        f"from {format_p(test.p_value)} to {format_p(test.refit_p_value)} for "
        f"{format_test_name(context, test)}"
        for test in sensitivity.changed_tests
    ]:
        yield f"In the tests of variables, the p-value goes {format_list(changes, 4)}."
