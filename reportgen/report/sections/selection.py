"""The model selection section: the selection path, and the tables of the full model."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.notices.general import list_fit_notices, list_selection_notices
from reportgen.analysis.selection.stepwise import SelectionPath
from reportgen.document.report import Block, Heading, Notice, Paragraph
from reportgen.document.tables import Cell, Column, Entry, Table
from reportgen.document.text import Text, format_markup, join_text
from reportgen.formatting import format_list
from reportgen.report.context import P, ReportContext, to_float_list
from reportgen.report.prose.selection import describe_selection
from reportgen.report.sections import anova
from reportgen.report.sections.coefficients import build_coefficient_table
from reportgen.report.sections.summary import (
    METRIC_FORMATS,
    build_metric_columns,
    build_summary_table,
    filter_available_metrics,
)

TITLE = "Model selection"
_METRIC_NAMES = (
    "s",
    "r_squared",
    "r_squared_adj",
    "r_squared_within",
    "r_squared_pred",
    "deviance",
    "aic",
    "aicc",
    "bic",
)
_MAX_MODELS, _MAX_ROWS = 10, 60


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the selection rule, steps and full-model tables, if `context` has a selection path."""
    path = context.analysis.selection
    if path is None:
        return
    yield Paragraph(
        join_text([_describe_selection_rule(context, path), describe_selection(context, path)])
    )
    yield from map(Notice, list_selection_notices(context.analysis))
    if not path.steps:
        return
    yield _build_models_table(context, path)
    if len(path.stages) > _MAX_MODELS:
        yield _build_steps_table(context, path)
    if context.model is not path.full_model:
        yield Heading("The model with every term")
        yield from map(Notice, list_fit_notices(path.full_model))
        full_diagnostics = context.analysis.full_diagnostics
        yield build_coefficient_table(
            context, full_diagnostics, "start-coefficients", "With every term: coefficients"
        )
        yield build_summary_table(
            full_diagnostics, "start-summary", "With every term: model summary"
        )
        caption = f"With every term: {anova.get_title(context).lower()}"
        yield from anova.build_term_test_blocks(context, full_diagnostics, "start-anova", caption)


def _describe_selection_rule(context: ReportContext, path: SelectionPath) -> Text:
    setting = path.setting
    alpha_enter, alpha_remove = setting.get_thresholds(context.config.alpha)
    forced_terms_note = f" Every model kept {format_list(setting.keep)}." if setting.keep else ""
    if setting.criterion != "p":
        name = METRIC_FORMATS[setting.criterion][0]
        return format_markup(
            "Each step took the change that lowered {} most, keeping hierarchy.{}",
            name,
            forced_terms_note,
        )
    rules = []
    if setting.method != "backward":
        rules.append(format_markup("entered with *p* < {}", f"{alpha_enter:g}"))
    if setting.method != "forward":
        rules.append(format_markup("left with *p* > {}", f"{alpha_remove:g}"))
    return format_markup(
        "Terms {}, one at a time and keeping hierarchy.{}",
        join_text(rules, " and "),
        forced_terms_note,
    )


def _build_models_table(context: ReportContext, path: SelectionPath) -> Table:
    """Build a table with one column per model on `path`, like Minitab's stepwise table."""
    model_count = len(path.stages)
    model_indices = (
        list(range(model_count))
        if model_count <= _MAX_MODELS
        else [0, *range(model_count - 4, model_count)]
    )
    estimates = np.array([path.get_coefficients(path.stages[i]) for i in model_indices])
    rows = np.flatnonzero(np.isfinite(estimates).any(axis=0))
    names = context.get_coefficient_labels(path.full_model.design)
    terms = path.full_model.design.formula.terms
    labels: list[Entry] = [format_markup("*p* of the change"), *(names[j] for j in rows)]
    metric_names = filter_available_metrics(path.full_model, _METRIC_NAMES)
    columns = [Column("Model", "text", labels + [METRIC_FORMATS[name][0] for name in metric_names])]
    for i, values in zip(model_indices, estimates, strict=True):
        step, summary = path.stages[i].step, path.summaries[i]
        entries: list[Entry] = [Cell(step.test.p_value if step else None, "p")]
        change = (
            f"{step.action.capitalize()} {context.format_term(terms[step.term])}"
            if step
            else "Start"
        )
        entries += to_float_list(values[rows])
        entries += [Cell(summary[name], METRIC_FORMATS[name][1]) for name in metric_names]
        columns.append(Column(change, "number", entries, f"Step {i}"))
    notes = ["The last column is the chosen model. A blank marks a term that a model lacks."]
    if len(model_indices) < model_count:
        notes.append(f"The columns are {len(model_indices)} of {model_count} models.")
    groups = context.get_coefficient_term_labels(path.full_model.design)
    # With more than _MAX_ROWS terms, those that only the first model has form a single row group,
    # so that truncation drops them first.
    is_grouped_by_term = np.isfinite(estimates[1:]).any(axis=0) | (len(terms) <= _MAX_ROWS)
    coefficient_groups = (
        groups[j] if is_grouped_by_term[j] else "the terms removed earlier" for j in rows
    )
    return Table(
        "selection",
        "Coefficients and fit at each step",
        tuple(columns),
        tuple(notes),
        frozenset({1, 1 + len(rows)}),
        row_limit=_MAX_ROWS,
        row_groups=[None, *coefficient_groups, *[None] * len(metric_names)],
    )


def _build_steps_table(context: ReportContext, path: SelectionPath) -> Table:
    terms = path.full_model.design.formula.terms
    changes = [
        f"{step.action.capitalize()} {context.format_term(terms[step.term])}" for step in path.steps
    ]
    return Table(
        "selection-steps",
        "Every step",
        (
            Column("Step", "index", list(range(len(path.stages)))),
            Column("Change", "text", ["Start", *changes]),
            Column(P, "p", [None, *(step.test.p_value for step in path.steps)]),
            *build_metric_columns(
                path.summaries, filter_available_metrics(path.full_model, _METRIC_NAMES)
            ),
        ),
        row_limit=_MAX_ROWS,
    )
