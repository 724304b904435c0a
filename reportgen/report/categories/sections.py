"""The sections that a model of categories builds in its own way."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reportgen.analysis.categories.prediction import PredictedCategories
from reportgen.document.report import Block, Equation
from reportgen.document.tables import ArrayEntries, Column, Table
from reportgen.formatting import MINUS
from reportgen.report.categories.equations import build_for_equations
from reportgen.report.categories.plots import ProbabilityPlotBuilder
from reportgen.report.categories.tables import (
    build_classification_table,
    build_focal_probability_table,
    build_outcome_table,
    build_probability_table,
    build_ratio_table,
    build_threshold_table,
)
from reportgen.report.categories.wording import CategoryFormatter
from reportgen.report.context import ReportContext
from reportgen.report.plots.forest import build_forest_plot
from reportgen.report.plots.subgroups import build_subgroup_figures
from reportgen.report.response import BlockBuilder
from reportgen.report.sections import coefficients, equation, predictions, summary
from reportgen.report.tables.effects import EffectTableBuilder
from reportgen.report.tables.focal import build_focal_table
from reportgen.report.tables.subgroups import build_subgroup_table
from reportgen.report.tables.unadjusted import build_unadjusted_table
from reportgen.report.tables.variable_tests import VariableTestTableBuilder


def _build_observed_shares(context: ReportContext) -> Iterator[Block]:
    return ProbabilityPlotBuilder(context).build_observed_figure()


def _build_equations(context: ReportContext) -> Iterator[Block]:
    if context.model.design.equations:
        if context.model.parameters.df_model < equation.MAX_TERMS:
            has_estimates = not context.model.parameters.nonfinite_indices
            build = equation.build_blocks
            yield from build_for_equations(context, build) if has_estimates else build(context)
        return
    for block in equation.build_blocks(context):
        if isinstance(block, Equation):
            block = replace(block, terms=(*block.terms, f"{MINUS} that threshold"))
        yield block


def _build_coefficients(context: ReportContext) -> Iterator[Block]:
    for block in coefficients.build_blocks(context):
        if not (isinstance(block, Table) and block.name == "coefficients"):
            yield block
        elif context.model.design.equations:
            headers = ("b", "Estimate", "SE", "p")
            yield build_outcome_table(context, "coefficients", "Coefficients", headers)
            if context.model.parameters.df_model:
                yield build_ratio_table(context)
        else:
            if len(block):
                yield block
            yield from build_threshold_table(context)


def _build_summary(context: ReportContext) -> Iterator[Block]:
    yield from summary.build_blocks(context)
    yield from build_classification_table(context)


def _build_comparisons(context: ReportContext) -> Iterator[Block]:
    focal = context.analysis.focal_effect
    tables = EffectTableBuilder(context, follows_focal_table=bool(focal and focal.has_changes))
    yield from tables.build_contrasts_table()
    yield from tables.build_slopes_table()
    yield from tables.build_three_way_tables()


def _build_effects(context: ReportContext) -> Iterator[Block]:
    if not context.model.parameters.df_model:
        return
    yield from build_for_equations(context, build_focal_table)
    yield from build_focal_probability_table(context)
    yield from VariableTestTableBuilder(context).build_tests_table()
    for build in (build_unadjusted_table, build_subgroup_figures, build_subgroup_table):
        yield from build_for_equations(context, build)
    if not context.model.design.equations:
        yield from build_forest_plot(context)
    yield from ProbabilityPlotBuilder(context).build_figures()
    yield from build_probability_table(context)
    yield from build_for_equations(context, _build_comparisons)


def _build_predictions(context: ReportContext) -> Iterator[Block]:
    """Yield the usual blocks, with the probabilities of all the categories in the table."""
    for block in predictions.build_blocks(context):
        if not (isinstance(block, Table) and block.name == "predictions"):
            yield block
            continue
        assert context.analysis.predictions is not None
        predicted, words = context.analysis.predictions.values, CategoryFormatter(context)
        assert isinstance(predicted, PredictedCategories)
        names = np.array([*words.level_labels, ""], object)[predicted.most_probable]
        columns = [block.columns[0], Column("Most probable", "text", ArrayEntries(names))]
        for index, label in enumerate(words.level_labels):
            values = ArrayEntries(predicted.probabilities.estimate[:, index])
            columns.append(Column(label, "share", values, "Probability"))
        for index, label in enumerate(words.level_labels):
            limits = {"Lower": predicted.probabilities.low, "Upper": predicted.probabilities.high}
            columns += [
                Column(header, "share", ArrayEntries(values[:, index]), label, workbook_only=True)
                for header, values in limits.items()
            ]
        columns += [column for column in block.columns if column.header == "Flag"]
        caption = f"Predicted probability of each category of {words.response}"
        note = "The .xlsx and .json outputs have a confidence interval for each probability."
        yield replace(block, caption=caption, columns=tuple(columns), notes=(note,))


BUILDERS: dict[str, BlockBuilder] = {
    "scatterplots": _build_observed_shares,
    "equation": _build_equations,
    "coefficients": _build_coefficients,
    "summary": _build_summary,
    "effects": _build_effects,
    "predictions": _build_predictions,
}
