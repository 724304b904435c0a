"""The data section: row counts, inferred column types and descriptive statistics."""

from collections.abc import Collection, Iterator
from dataclasses import astuple

import numpy as np

from reportgen.analysis.notices.general import list_input_notices
from reportgen.diagnostics.correlations import (
    SummaryStatistics,
    describe_values,
    list_numeric_predictors,
)
from reportgen.document.report import Block, Notice, Paragraph
from reportgen.document.sanitization import truncate_name
from reportgen.document.tables import Cell, Column, Entry, Table
from reportgen.document.text import format_markup
from reportgen.formatting import NumberKind, format_count
from reportgen.formula.design import Design
from reportgen.formula.sample import DroppedRows, format_row_numbers
from reportgen.report.context import N, ReportContext
from reportgen.report.response import get_response_report
from reportgen.threads import map_in_threads

TITLE = "Data"
_MAX_ROWS = 40
_DROP_REASON_LABELS = {
    "excluded": "Excluded by the analyst",
    "filtered": "Condition not met",
    "missing": "Missing value",
    "zero_weight": "Weight of 0",
    "zero_frequency": "Frequency of 0",
    "singleton": "Alone in an absorbed level",
    "zero_level": "Only zeros in an absorbed level",
    "zero_trials": "No trials",
}
_SURVEY_ROLES = ("Weight", "Stratum", "Cluster", "Population correction")


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the row counts and the tables that describe the dataset of `context`."""
    analysis = context.analysis
    dataset, sample, group = analysis.inputs.dataset, analysis.sample, analysis.inputs.group
    source = dataset.name if group is None else f"{dataset.name} for this group"
    used_count, dropped_count = sample.distinct_row_count, len(dataset) - sample.distinct_row_count
    usage = (
        f"{used_count:,} were used and {dropped_count:,} left out"
        if dropped_count
        else "all were used"
    )
    if name := analysis.inputs.resolved.roles.frequencies:
        observations = context.noun.format_count(len(sample))
        usage += f". Counted by {context.get_label(name)}, they are {observations}"
    yield Paragraph(f"Of the {format_count(len(dataset), 'row')} read from {source}, {usage}.")
    yield from map(Notice, list_input_notices(analysis))
    if sample.dropped:
        yield _build_dropped_rows_table(context)
    if analysis.incomplete_rows:
        from reportgen.report.sections.descriptives import build_incomplete_rows_blocks

        yield from build_incomplete_rows_blocks(context, analysis.incomplete_rows)
    yield _build_columns_table(context)
    described_names = _list_table_one_columns(context)
    yield from _build_descriptives_table(context, described_names)
    yield from _build_levels_table(context, described_names)


def _list_table_one_columns(context: ReportContext) -> set[str | None]:
    """Return the columns that the report's Table 1 describes, so that no other table does."""
    table_one, sections = context.analysis.descriptives, context.config.sections
    if table_one is None or (sections and "descriptives" not in sections):
        return set()
    return {table_one.by, *(column.name for column in table_one.columns)}


def _build_dropped_rows_table(context: ReportContext) -> Table:
    dropped = context.analysis.sample.dropped
    absorbed = {term.name: term for term in context.model.design.formula.absorbed}

    def format_cause(rows: DroppedRows) -> str | None:
        if rows.column is None:
            return context.config.where if rows.reason == "filtered" else None
        if rows.reason in ("singleton", "zero_level"):
            return context.format_plain_term(absorbed[rows.column])
        return context.get_label(rows.column)

    return Table(
        "dropped",
        "Rows left out",
        (
            Column("Reason", "text", [_DROP_REASON_LABELS[d.reason] for d in dropped]),
            Column("Column or condition", "text", list(map(format_cause, dropped))),
            Column("Count", "integer", [len(d.rows) for d in dropped]),
            Column("Which", "text", [format_row_numbers(d.rows) for d in dropped]),
        ),
        ("A row is counted once, under the first reason that applies.",),
        row_limit=_MAX_ROWS,
    )


def _build_columns_table(context: ReportContext) -> Table:
    plan, columns = context.analysis.inputs.resolved, context.analysis.inputs.dataset.columns
    roles = dict.fromkeys(plan.where.columns if plan.where else (), "Condition")
    for spec in plan.comparison_specs.values():
        roles |= dict.fromkeys(spec.where.columns if spec.where else (), "Condition")
        roles |= dict.fromkeys(spec.columns, "Comparison")
    roles |= dict.fromkeys(plan.imputation.auxiliary if plan.imputation else (), "Auxiliary")
    for name, role in (
        *((name, "Description") for name in plan.describe),
        (plan.id, "Row name"),
        (plan.time, "Time"),
        (plan.describe_by, "Group"),
        *((name, "Group") for name in plan.by),
        *((name, "Cluster") for name in plan.clusters),
        *zip(plan.repeated_columns, ("Subject", "Time"), strict=False),
        *zip(astuple(plan.survey) if plan.survey else (), _SURVEY_ROLES, strict=False),
        (plan.roles.weights, "Weight"),
        (plan.roles.frequencies, "Frequency"),
        (plan.roles.trials, "Trials"),
    ):
        if name:
            roles[name] = role
    roles |= dict.fromkeys(plan.formula.input_columns, "Offset")
    roles |= dict.fromkeys(plan.formula.strata_columns, "Strata")
    roles |= dict.fromkeys(plan.formula.absorbed_columns, "Absorbed")
    roles |= dict.fromkeys(plan.formula.group_columns, "Grouping")
    slopes = (slope for term in plan.formula.random for slope in term.terms)
    roles |= {name: "Random slope" for slope in slopes for name in slope.columns}
    roles |= dict.fromkeys(plan.formula.instrument_columns, "Instrument")
    for formula in (plan.formula, *plan.mediators):
        roles |= dict.fromkeys(formula.predictor_columns, "Predictor")
    roles |= dict.fromkeys(sorted(plan.formula.endogenous_columns), "Instrumented predictor")
    roles |= {name: "Mediator" for f in plan.mediators for name in f.response.expression.columns}
    roles |= plan.formula.response_roles
    names = list(dict.fromkeys([*plan.formula.columns, *roles]))
    name_columns = [Column("Variable", "text", [context.get_label(name) for name in names])]
    if any(columns[name].label for name in names):
        name_columns.append(Column("Column in the file", "text", names))
    return Table(
        "columns",
        "How each column was read",
        (
            *name_columns,
            Column("Role", "text", [roles[name] for name in names]),
            Column("Read as", "text", [columns[name].type_description for name in names]),
            Column(
                "Missing", "integer", [int(np.count_nonzero(columns[n].missing)) for n in names]
            ),
        ),
        row_limit=_MAX_ROWS,
    )


def _build_descriptives_table(
    context: ReportContext, omitted_names: Collection[str | None]
) -> Iterator[Table]:
    design = context.analysis.full_model.design
    names: list[str | None] = [
        name for name in list_numeric_predictors(design) if name not in omitted_names
    ]
    response_columns = design.formula.response.expression.columns
    is_omitted = all(name in omitted_names for name in response_columns)
    if context.model.scale.has_observed_mean and not is_omitted:
        names.insert(0, None)
    if not names:
        return

    def describe_variable(name: str | None) -> SummaryStatistics:
        if name is None:
            return describe_values(design.y, design.sampling_weights)
        observed = design.select_observed_rows(name)
        return describe_values(observed.sample.get_numeric_values(name), observed.sampling_weights)

    summaries = map_in_threads(describe_variable, names, len(design))
    labels = [
        context.get_label_with_unit(name) if name else context.response_axis_label for name in names
    ]
    apa = context.number_style.apa
    # Variables of similar magnitude share a number of decimals; otherwise round each cell alone.
    magnitudes = [max(abs(summary.minimum), abs(summary.maximum)) for summary in summaries]
    cell_kind: NumberKind | None = "rough" if max(magnitudes) > 10 * min(magnitudes) else None
    headers = (
        ["*M*", "*SD*", "Min", "Q1", "*Mdn*", "Q3", "Max"]
        if apa
        else ["Mean", "SD", "Min", "Q1", "Median", "Q3", "Max"]
    )
    values_by_statistic = zip(*map(astuple, summaries), strict=True)
    yield Table(
        "descriptives",
        f"Descriptive statistics of the {context.noun.format_count(len(design))} used",
        (
            Column("Variable", "text", labels),
            *(
                Column(format_markup(header), "rough", [Cell(value, cell_kind) for value in values])
                for header, values in zip(headers, values_by_statistic, strict=True)
            ),
        ),
        _list_sample_notes(design, "Weighted."),
        row_limit=_MAX_ROWS,
    )


def _list_sample_notes(design: Design, weighted_note: str) -> tuple[str, ...]:
    notes = ("Of the observed values only.",) if design.sample.dataset.imputed else ()
    if design.weights is None:
        return notes
    return (*notes, "Unweighted." if design.sampling_weights is None else weighted_note)


def _build_levels_table(
    context: ReportContext, omitted_names: Collection[str | None]
) -> Iterator[Table]:
    design = context.analysis.full_model.design
    rows: list[tuple[Entry, ...]] = []
    starts, groups = set(), []
    for name in design.formula.predictor_columns:
        observed = design.select_observed_rows(name)
        if name not in omitted_names and (column := observed.get_factor_column(name)):
            weights = observed.sampling_weights
            weights = np.ones(len(observed)) if weights is None else weights
            counts, shares = np.bincount(column.codes), np.bincount(column.codes, weights)
            totals = np.bincount(column.codes, weights * observed.y)
            trials = (
                shares
                if observed.trials is None
                else np.bincount(column.codes, weights * observed.trials)
            )
            starts.add(len(rows))
            for position, i in enumerate(np.flatnonzero(counts)):
                row_count = int(counts[i])
                label = "" if position else context.get_label(name)
                proportion = shares[i] / shares.sum()
                level = truncate_name(column.levels[i])
                rows.append((label, level, row_count, proportion, totals[i] / trials[i]))
                groups.append(context.get_label(name))
    if not rows:
        return
    factor_labels, level_labels, level_counts, proportions, means = zip(*rows, strict=True)
    yield Table(
        "levels",
        "Levels of the categorical predictors",
        (
            Column("Variable", "text", factor_labels),
            Column("Level", "text", level_labels),
            Column(N, "integer", level_counts),
            Column("Share", "share", proportions),
            *get_response_report(context.model).build_level_mean_columns(context, means),
        ),
        _list_sample_notes(design, "Counts are unweighted, and everything else is weighted."),
        rules_above=frozenset(starts - {0}),
        row_limit=_MAX_ROWS,
        row_groups=groups,
    )
