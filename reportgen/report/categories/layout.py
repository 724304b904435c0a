"""The Methods clauses, tables and figure of a model of categories."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from reportgen.document.tables import Table
from reportgen.report.categories.equations import build_for_equations, get_equation_contexts
from reportgen.report.categories.plots import build_overview_figure
from reportgen.report.categories.tables import (
    build_focal_probability_table,
    build_probability_table,
    build_ratio_table,
)
from reportgen.report.categories.wording import CategoryFormatter
from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import (
    Exhibit,
    MethodsClause,
    MethodsSlot,
    Position,
    Priority,
    omit_exhibit,
)
from reportgen.report.layouts.parts import focal, subgroups, unadjusted
from reportgen.report.tables.subgroups import build_subgroup_table


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the clauses on the ratios and probabilities of `context`, and on each equation's."""
    words = CategoryFormatter(context)
    text = (
        f"Each category was compared with {words.reference}, and each term was tested across all "
        "of these comparisons."
    )
    if words.results.model.is_ordered:
        text = "An odds ratio above 1 favours the higher categories."
        checks = context.analysis.check_results
        if checks and checks.statuses.get("proportional_odds", "unchecked") != "unchecked":
            text += " Proportional odds were checked with Brant’s test."
    if context.model.parameters.df_model and not context.analysis.effects.has_balanced_means:
        text += (
            " Adjusted probabilities are the average of the model’s predictions with the whole "
            "sample set to one value (marginal standardisation)."
        )
    yield MethodsClause(MethodsSlot.ESTIMATES, text)
    if equation := next(iter(get_equation_contexts(context).values()), None):
        if equation.analysis.unadjusted:
            yield from unadjusted.iter_clauses(equation)
        if equation.analysis.subgroups:
            yield from subgroups.iter_clauses(equation)


def iter_exhibits(context: ReportContext) -> Iterator[Exhibit]:
    """Yield the probabilities of `context`, and any tables that have a part for each outcome."""
    if not context.model.parameters.df_model:
        return
    content = f"the adjusted probabilities of {CategoryFormatter(context).response}"
    yield Exhibit(
        "effect-plot",
        build_overview_figure,
        content,
        Priority.DEFAULT,
        Position.ESTIMATES,
        in_brief=True,
    )
    if CategoryFormatter(context).results.focal_contrasts:
        build = build_focal_probability_table
        yield Exhibit("probabilities", build, content, Priority.ANSWER, Position.ANSWER)
    else:
        yield Exhibit("probabilities", build_probability_table, content, Priority.DEFAULT)
    yield omit_exhibit("johnson-neyman")
    if not (equation := next(iter(get_equation_contexts(context).values()), None)):
        return
    yield from map(omit_exhibit, ("forest-plot", "slopes"))
    content = "the odds ratios for each outcome"
    yield Exhibit("estimates", _build_ratios, content, Priority.ESSENTIAL, Position.ESTIMATES)
    exhibits = list(focal.iter_exhibits(equation))
    if equation.analysis.unadjusted:
        exhibits += unadjusted.iter_exhibits(equation)
    if equation.analysis.subgroups:  # the plots are too many, with one for each outcome
        exhibits += (
            replace(exhibit, build=build_subgroup_table)
            for exhibit in subgroups.iter_exhibits(equation)
        )
    for exhibit in exhibits:
        yield replace(exhibit, build=partial(build_for_equations, build=exhibit.build))


def _build_ratios(context: ReportContext) -> Iterator[Table]:
    yield build_ratio_table(context, with_p_values=True)
