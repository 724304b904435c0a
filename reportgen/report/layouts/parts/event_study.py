"""The Methods clauses, table and plot of an event study."""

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
from reportgen.report.layouts.parts.sample import build_table_one_exhibit
from reportgen.report.plots.event_study import build_event_study_figure
from reportgen.report.prose.event_study import format_reference
from reportgen.report.prose.wording import EffectFormatter
from reportgen.report.tables.event_study import build_event_study_table


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the clauses that define the estimates of the event study of `context`."""
    study = context.analysis.event_study
    assert study
    text = (
        "In this event study, each period was compared with the reference period "
        f"({format_reference(EffectFormatter(context), study)}). The average effect is the "
        "unweighted mean of the later periods, and the earlier periods (the leads) were tested "
        "jointly by a Wald test. A causal reading assumes parallel trends, no anticipation, and "
        "the same path of effects whenever the event occurred."
    )
    yield MethodsClause(MethodsSlot.ESTIMATES, text)
    text = "No adjustment was made for multiple comparisons."
    yield MethodsClause(MethodsSlot.MULTIPLICITY, text, is_override=True)


def iter_exhibits(context: ReportContext) -> Iterator[Exhibit]:
    """Yield the table and plot of the path, in place of the coefficients and the effect plots.

    That table counts the periods, so Table 1 of `context` describes the response instead.
    """
    if focal := context.analysis.effects.focal_predictor:
        yield build_table_one_exhibit(with_response=True, omitted_columns=[focal.name])
    content = "the effect in each period"
    yield Exhibit(
        "estimates", build_event_study_table, content, Priority.ESSENTIAL, Position.ANSWER
    )
    yield Exhibit(
        "effect-plot",
        build_event_study_figure,
        "the path of the effect",
        Priority.ANSWER,
        Position.ANSWER,
        in_brief=True,
    )
    yield from map(omit_exhibit, ("forest-plot", "johnson-neyman", "slopes"))
