"""The designed experiment section: the coefficients in coded units, and their Pareto chart."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reportgen.analysis.effects.scales import Interval
from reportgen.analysis.experiments.coded_model import CodedModel
from reportgen.analysis.experiments.coding import find_coded_range
from reportgen.document.report import Block
from reportgen.document.tables import Column, Table
from reportgen.document.text import Text, format_markup
from reportgen.formatting import format_list
from reportgen.report.context import (
    P,
    ReportContext,
    build_estimate_columns,
    build_statistic_columns,
    format_df,
    to_float_list,
)
from reportgen.report.plots.experiments import build_pareto_chart
from reportgen.report.plots.lead_figures import is_on_first_page
from reportgen.report.prose.experiments import list_coded_labels
from reportgen.report.prose.wording import EffectFormatter

TITLE = "Coded units"
_MAX_ROWS, _MAX_LISTED_FACTORS = 64, 15


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the coded coefficients of `context`, and their chart unless the first page has it."""
    yield from build_coded_table(context)
    if not is_on_first_page(context, build_pareto_chart):
        yield from build_pareto_chart(context)


def build_coded_table(context: ReportContext) -> Iterator[Table]:
    """Yield the table of coefficients in coded units, if `context` is of a designed experiment."""
    if (coded := context.analysis.coded_model) is None:
        return
    estimates = coded.coefficients
    coefficient, error, _, _ = build_estimate_columns(
        context, "Coefficient", Interval.from_estimates(estimates)
    )
    has_effect = [
        False,
        *(all(v.expression.column and not level for v, level in c.parts) for c in coded.columns),
    ]
    effects = np.where(has_effect, 2 * estimates.estimate, np.nan)
    yield Table(
        "coded-coefficients",
        f"Coefficients for {context.response_axis_label}, in coded units",
        (
            Column("Term", "text", ["Constant", *list_coded_labels(context, coded)]),
            replace(coefficient, header="Effect", entries=to_float_list(effects)),
            coefficient,
            error,
            *build_statistic_columns(context, estimates),
            Column(P, "p", to_float_list(estimates.p_value)),
            Column("VIF", "statistic", [None, *to_float_list(coded.vif)]),
        ),
        tuple(_iter_notes(context, coded)),
        row_limit=_MAX_ROWS,
    )


def _iter_notes(context: ReportContext, coded: CodedModel) -> Iterator[Text]:
    formatter, ranges = EffectFormatter(context), []
    predictors = context.analysis.effects.predictors.values()
    for predictor in predictors:
        if not predictor.is_factor or len(predictor.levels) == 2:
            ends = (
                (0, 1) if predictor.is_factor else find_coded_range(context.model.design, predictor)
            )
            low, high = (formatter.format_value(predictor, value) for value in ends)
            ranges.append(f"{context.get_label(predictor.name)} {low} and {high}")
    if ranges:
        yield f"The codes −1 and +1 stand for: {'; '.join(ranges[:_MAX_LISTED_FACTORS])}."
    if factors := [context.get_label(p.name) for p in predictors if len(p.levels) > 2]:
        yield f"The coefficients of {format_list(factors)} sum to 0 over the levels."
    yield "An effect is twice its coefficient. A main effect is tested at the centre of the design."
    if coded.pseudo_standard_error:
        df = format_df(coded.coefficients.common_df or 0)
        yield format_markup(
            "SE is Lenth’s pseudo standard error, with *t* on {} degrees of freedom.", df
        )
    if any(coded.aliases):
        yield "Terms that are joined by “=” are aliased."
