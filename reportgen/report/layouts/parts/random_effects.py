"""The Methods clause on random terms, and the table of variance components."""

from collections.abc import Iterator
from dataclasses import replace

from reportgen.diagnostics.variance_components import VarianceComponents
from reportgen.document.tables import Table
from reportgen.formatting import format_count, format_list
from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import (
    Exhibit,
    MethodsClause,
    MethodsSlot,
    Priority,
)
from reportgen.report.prose.random_effects import format_grouping, list_effect_labels
from reportgen.report.sections import random_effects

_MAX_CORRELATIONS = 10


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the clauses on the random terms of `context`, and on the scale of their effects."""
    terms = (
        f"a random {format_list(list_effect_labels(context, random))} for "
        f"{format_grouping(context, random)} ({format_count(random.level_count, 'group')})"
        for random in context.model.design.random
    )
    text = f"The model included {format_list(terms, serial_comma=True)}."
    yield MethodsClause(MethodsSlot.DESIGN, text)
    if context.model.scale.has_coefficient_ratios:
        text = (
            f"The {context.model.scale.terminology.ratio}s are conditional on the random effects."
        )
        yield MethodsClause(MethodsSlot.ESTIMATES, text)


def iter_exhibits(_: ReportContext) -> Iterator[Exhibit]:
    """Yield the table of variance components."""
    yield Exhibit(
        "variance-components",
        _build_components_table,
        "the variance components",
        Priority.ANSWER,
    )


def _build_components_table(context: ReportContext) -> Iterator[Table]:
    """Yield the variance components of `context`, with any correlations in a note."""
    components = context.diagnostics.get(VarianceComponents)
    table = random_effects.build_components_table(context, components)
    notes = (
        f"The correlation of the "
        f"{format_list(list_effect_labels(context, row.effects.design)[i] for i in row.indices)} "
        f"for {format_grouping(context, row.effects.design)} is {r}."
        for row in components.correlations[:_MAX_CORRELATIONS]
        if (r := context.format_number(row.r.estimate, "unit"))
    )
    yield replace(table, notes=(*notes, *table.notes))
