"""The Methods clauses, tables and path diagram of a mediation analysis."""

from collections.abc import Iterator

from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import (
    Exhibit,
    MethodsClause,
    MethodsSlot,
    Position,
    Priority,
    omit_exhibit,
)
from reportgen.report.plots.path_diagram import build_path_diagram
from reportgen.report.prose.mediation import (
    describe_causal_assumption,
    describe_mediation_method,
)
from reportgen.report.tables.mediation import build_effects_table, build_mediator_models_table


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the mediators' models of `context`, the intervals, and what the effects assume."""
    if mediation := context.analysis.mediation:
        yield MethodsClause(MethodsSlot.ANALYSES, describe_mediation_method(context, mediation))
        yield MethodsClause(MethodsSlot.ANALYSES, describe_causal_assumption(context, mediation))
        text = "No adjustment was made for multiple comparisons."
        yield MethodsClause(MethodsSlot.MULTIPLICITY, text, is_override=True)


def iter_exhibits(_: ReportContext) -> Iterator[Exhibit]:
    """Yield the path diagram and the two tables, in place of those of the focal predictor alone."""
    yield from map(omit_exhibit, ("focal-effect", "effect-plot", "slopes", "johnson-neyman"))
    priority, position = Priority.ANSWER, Position.ANSWER
    content = "the indirect, direct and total effects"
    yield Exhibit("mediation", build_effects_table, content, priority, position)
    yield Exhibit(
        "path-diagram", build_path_diagram, "the paths", priority, position, in_brief=True
    )
    content = "the estimates for each mediator"
    yield Exhibit("mediator-models", build_mediator_models_table, content)
