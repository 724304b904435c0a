"""The clause on centring, and the simple slopes and Johnson–Neyman plot of an interaction."""

from collections.abc import Callable, Iterator

from reportgen.analysis.effects.johnson_neyman import JohnsonNeyman
from reportgen.analysis.findings.follow_ups import TabulatedEffects
from reportgen.analysis.findings.interactions import Interaction
from reportgen.analysis.findings.registry import Topic
from reportgen.document.tables import Column, Table
from reportgen.formatting import format_list
from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import Exhibit, MethodsClause, MethodsSlot, Priority
from reportgen.report.plots.effects import EffectPlotBuilder
from reportgen.report.prose.averaging import describe_reference_grid
from reportgen.report.prose.wording import EffectFormatter
from reportgen.report.tables.effects import EffectTableBuilder


def _find_probed_interaction(context: ReportContext) -> JohnsonNeyman | None:
    """Return the first slope of `context` with a numeric moderator, preferring the focal one."""
    results = [result for result in context.analysis.johnson_neyman if result.is_reportable]
    if focal := context.analysis.effects.focal_predictor:
        results = [result for result in results if result.variable.name == focal.name]
    return next(iter(results), None)


def _build_slopes_table(context: ReportContext, result: JohnsonNeyman) -> Iterator[Table]:
    """Yield the slopes of the variable of `result` at each value of a moderator in `context`."""
    label = context.get_label(result.variable.name)
    grid_notes = describe_reference_grid(context, [(result.variable.name, result.moderator.name)])
    note = " ".join([f"Each slope is for one unit of {label}.", *grid_notes])
    for table in EffectTableBuilder(context).build_slopes_table([result.variable.name]):
        caption = f"Simple slopes of {EffectFormatter(context).response} on {label}"
        # The group that has the variable's own label is its overall slope, which the text states.
        if not (rows := [i for i, group in enumerate(table.row_groups) if group != label]):
            return
        stub, *columns = (column.take(rows) for column in table.columns)
        labels = [cell.value for cell in stub.to_cells()]
        columns.insert(0, Column("Moderator", "text", labels))
        yield Table(table.name, caption, tuple(columns), (note,), row_limit=table.row_limit)


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the clause that names the centred or standardised predictors of `context`."""
    for function, verb in (("center", "mean-centred"), ("standardize", "standardised")):
        names = [
            context.get_label(column)
            for variable in context.model.design.formula.variables
            if variable.call and variable.call[0] == function
            if (column := variable.call[1].column)
        ]
        if names:
            labels = format_list(names, serial_comma=context.number_style.apa)
            text = f"The values of {labels} were {verb}."
            yield MethodsClause(MethodsSlot.DESIGN, text)


def iter_exhibits(context: ReportContext) -> Iterator[Exhibit]:
    """Yield the tables and the plot that probe the interactions of `context`."""
    if context.model.is_exact:
        return
    if result := _find_probed_interaction(context):
        yield from _iter_slope_exhibits(context, result)
    yield from _iter_cited_tables(context)


def _iter_cited_tables(context: ReportContext) -> Iterator[Exhibit]:
    """Yield each table that the text of `context` cites in place of its many simple effects."""
    tables = EffectTableBuilder(context)
    builders: dict[str, tuple[Callable[[], Iterator[Table]], str]] = {
        "contrasts": (tables.build_contrasts_table, "the pairwise comparisons"),
        "slopes": (tables.build_slopes_table, "the slopes"),
        "cells": (tables.build_three_way_tables, "the effects in each cell"),
    }

    def build_exhibit(key: str) -> Exhibit:
        build, content = builders[key]
        return Exhibit(key, lambda _: build(), content)

    for finding in context.findings.get(Topic.INTERACTION):
        for detail in finding.details if isinstance(finding, Interaction) else ():
            if isinstance(detail, TabulatedEffects):
                yield build_exhibit(detail.table)


def _iter_slope_exhibits(context: ReportContext, result: JohnsonNeyman) -> Iterator[Exhibit]:
    """Yield the slopes of `result`, and its plot if the interaction is significant in `context`."""
    names = {result.variable.name, result.moderator.name}
    yield Exhibit(
        "slopes",
        lambda context: _build_slopes_table(context, result),
        "the simple slopes",
        Priority.OPTIONAL,
    )
    tests = context.analysis.effects.effect_tests
    if any({*key} == names and test.p_value < context.config.alpha for key, test in tests.items()):
        yield Exhibit(
            "johnson-neyman",
            lambda context: [
                EffectPlotBuilder(context).build_johnson_neyman_figure("johnson-neyman", result)
            ],
            f"the slope at each value of {context.get_label(result.moderator.name)}",
            Priority.OPTIONAL,
        )
