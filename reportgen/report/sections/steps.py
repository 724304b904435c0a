"""The hierarchical regression section: each step's coefficients, fit and test of the change."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from reportgen.analysis.comparison.hierarchical_regression import ModelStep
from reportgen.diagnostics.effect_sizes import standardize_coefficients
from reportgen.document.report import Block, Paragraph
from reportgen.document.tables import Cell, Column, Entry, Table
from reportgen.document.text import Text, format_markup, join_text
from reportgen.formatting import NumberKind
from reportgen.immutable import immutable
from reportgen.models.capabilities import HasLikelihood
from reportgen.report.context import (
    P,
    ReportContext,
    build_df_column,
    get_statistic_header,
    to_float_list,
)
from reportgen.report.prose.hierarchical_regression import describe_steps
from reportgen.report.sections.coefficients import describe_standard_errors
from reportgen.report.sections.summary import METRIC_FORMATS
from reportgen.report.tables.journal import DASH, DASH_NOTE, JournalStyle

TITLE = "Hierarchical regression"
_MAX_ROWS = 80
_Value = TypeVar("_Value")
_Blank = TypeVar("_Blank")


@immutable
class _RowLayout:
    """The table's row layout: for each step, a heading row and then one row per coefficient."""

    steps: Sequence[ModelStep]

    def expand_step_values(self, values: Sequence[Entry]) -> list[Entry]:
        """Build a column with each of `values` on its step's heading row, and None elsewhere."""
        rows: list[Entry] = []
        for step, value in zip(self.steps, values, strict=True):
            rows += [value, *[None] * len(step.diagnostics.model.coef)]
        return rows

    def expand_coefficient_values(
        self, values: Sequence[Sequence[_Value]], blank: _Blank
    ) -> list[_Value | _Blank]:
        """Build a column of each step's coefficient `values`, with `blank` on the heading rows."""
        rows: list[_Value | _Blank] = []
        for step, step_values in zip(self.steps, values, strict=True):
            rows += [blank, *(step_values[i] for i in self._order_by_entry(step))]
        return rows

    def _order_by_entry(self, step: ModelStep) -> list[int]:
        """Return the coefficient indices of `step`, sorted by the step that entered each."""
        design = step.diagnostics.model.design
        entry_step_by_term = {
            term.keys: model_step.number for model_step in self.steps for term in model_step.terms
        }
        entry_steps = [
            entry_step_by_term[design.formula.terms[c.term].keys] for c in design.coding.columns
        ]
        if design.formula.intercept:
            entry_steps.insert(0, 0)
        order = sorted(range(len(entry_steps)), key=entry_steps.__getitem__)
        return [k * len(order) + i for k in range(design.equation_count) for i in order]


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the steps table for `context`, after a summary unless the APA overview has one."""
    if steps := context.analysis.steps:
        if not (context.number_style.apa and context.has_overview):
            yield Paragraph(join_text(describe_steps(context, steps)))
        yield _build_steps_table(context, steps)


def _build_steps_table(context: ReportContext, steps: Sequence[ModelStep]) -> Table:
    layout, designs = _RowLayout(steps), [step.diagnostics.model.design for step in steps]
    titles = [
        f"Step {step.number}: {step.title}" if step.title else f"Step {step.number}"
        for step in steps
    ]
    names = [
        [Cell(name, indented=True) for name in context.get_coefficient_labels(d)] for d in designs
    ]
    rows = zip(
        layout.expand_step_values(titles),
        layout.expand_coefficient_values(names, None),
        strict=True,
    )
    stub = [title or name for title, name in rows]
    terms = [
        [f"{term} in step {step.number}" for term in context.get_coefficient_term_labels(design)]
        for step, design in zip(steps, designs, strict=True)
    ]
    groups = layout.expand_coefficient_values(terms, None)
    columns = (*_build_coefficient_columns(context, steps), *_build_fit_columns(context, steps))
    return Table(
        "steps",
        f"Hierarchical regression of {context.response_axis_label}",
        (Column("Step and term", "text", stub), *columns),
        tuple(_build_notes(context, steps)),
        frozenset(i for i, group in enumerate(groups) if i and group is None),
        row_limit=_MAX_ROWS,
        row_groups=groups,
    )


def _build_coefficient_columns(
    context: ReportContext, steps: Sequence[ModelStep]
) -> Iterator[Column]:
    style, layout = JournalStyle(context), _RowLayout(steps)
    coefficients = [step.diagnostics.inference.coefficients for step in steps]
    errors = layout.expand_coefficient_values(
        [to_float_list(table.std_error) for table in coefficients], np.nan
    )
    estimates: list[list[Entry]] = [
        [
            DASH if np.isnan(b) else style.build_number_cell(b, p)
            for b, p in zip(table.estimate, table.p_value, strict=True)
        ]
        for table in coefficients
    ]
    yield Column(
        format_markup("*b*"),
        "number",
        layout.expand_coefficient_values(estimates, None),
        errors=errors,
    )
    error_cells = layout.expand_coefficient_values(
        [list(map(style.build_number_cell, table.std_error)) for table in coefficients], None
    )
    yield Column(
        format_markup("*SE*") if context.number_style.apa else "SE",
        "number",
        error_cells,
        errors=errors,
    )
    if context.config.effective_layout == "paper":
        for header, name in (("Lower", "ci_low"), ("Upper", "ci_high")):
            limits = [list(map(style.build_number_cell, getattr(t, name))) for t in coefficients]
            entries = layout.expand_coefficient_values(limits, None)
            yield Column(header, "number", entries, f"{context.confidence_level} CI", errors)
    betas = [
        to_float_list(beta.estimate)
        for step in steps
        if (beta := standardize_coefficients(step.diagnostics.inference))
    ]
    if any(np.isfinite(values).any() for values in betas):
        cells = [[style.build_metric_cell(value, "ratio") for value in values] for values in betas]
        yield Column("β", "ratio", layout.expand_coefficient_values(cells, None))


def _build_fit_columns(context: ReportContext, steps: Sequence[ModelStep]) -> Iterator[Column]:
    style, layout = JournalStyle(context), _RowLayout(steps)

    def build_column(
        header: Text, kind: NumberKind, values: Sequence[Entry], spanner: str = ""
    ) -> Column:
        return Column(header, kind, layout.expand_step_values(values), spanner)

    if metric_name := steps[-1].metric_name:
        label, kind = METRIC_FORMATS[metric_name]
        values = [style.build_metric_cell(s.diagnostics.summary[metric_name], kind) for s in steps]
        yield build_column(label, kind, values)
    changes, tests = [step.r_squared_change for step in steps], [step.test for step in steps]
    if np.isfinite(changes).any() and context.config.effective_layout == "paper":
        # The text states each test, so stars replace its columns.
        cells = [
            replace(style.build_metric_cell(change, "share"), mark=style.format_stars(test.p_value))
            for change, test in zip(changes, tests, strict=True)
        ]
        yield build_column(format_markup("Δ*R*²"), "share", cells)
    if context.config.effective_layout == "paper":
        return
    if np.isfinite(changes).any():
        yield build_column(
            format_markup("Δ*R*²"),
            "share",
            [style.build_metric_cell(v, "share") for v in changes],
            "Change",
        )
    yield build_column(
        get_statistic_header(tests[0]), "f", [test.statistic for test in tests], "Change"
    )
    yield build_column(context.df_header, "integer", [test.df for test in tests], "Change")
    if tests[0].df_error is not None:
        column = build_df_column(context, [test.df_error for test in tests], "Error ")
        yield build_column(column.header, column.kind, column.entries, "Change")
    yield build_column(P, "p", [test.p_value for test in tests], "Change")


def _build_notes(context: ReportContext, steps: Sequence[ModelStep]) -> Iterator[Text]:
    model, style = steps[-1].diagnostics.model, JournalStyle(context)
    is_classical = not steps[-1].diagnostics.inference.traits.covariance_name
    if is_classical and steps[0].test.df_error:
        test_name = format_markup("an *F* test")
    elif is_classical and isinstance(model, HasLikelihood):
        test_name = format_markup("a likelihood-ratio test")
    else:
        test_name = format_markup("a Wald test")
    null_model = "the constant" if steps[0].diagnostics.model.parameters.has_constant else "zero"
    yield format_markup("*N* = {} in every step.", f"{model.n:,}")
    yield format_markup(
        "{} each change has {} against the step before, and the first against {}.",
        describe_standard_errors(context, steps[-1].diagnostics.inference),
        test_name,
        "the fixed effects" if model.parameters.absorbed_rank else null_model,
    )
    if model.design.formula.instruments:
        yield "A step is fitted by two stages once it has an instrumented term, and before by one."
    if null_model == "zero" and steps[0].metric_name == "r_squared":
        yield format_markup("In a step with no constant, *R*² is about zero, not the mean.")
    if (scale := model.scale).has_coefficient_ratios:
        yield format_markup("*b* is the log {}.", scale.terminology.ratio)
    if standardize_coefficients(steps[-1].diagnostics.inference):
        yield "β is the coefficient in standard deviations."
    if any(np.isnan(step.diagnostics.model.coef).any() for step in steps):
        yield DASH_NOTE
    yield from style.build_reference_notes({"": model.design}, model.design.factors)
    yield from style.build_unit_notes(model.design.formula.terms)
    yield from style.significance_notes
