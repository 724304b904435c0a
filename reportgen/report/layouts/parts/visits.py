"""The Methods clauses, tables and figure of a repeated-measures model."""

from collections.abc import Iterator

from reportgen.models.repeated.base import HasRepeatedMeasures
from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import (
    Exhibit,
    MethodsClause,
    MethodsSlot,
    Position,
    Priority,
    omit_exhibit,
)
from reportgen.report.layouts.parts.regression import describe_model
from reportgen.report.plots.visits import VisitPlotBuilder
from reportgen.report.sections import visits


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the clauses on the covariance of `context`, and on its missing measurements."""
    model = context.model
    assert isinstance(model, HasRepeatedMeasures)
    schedule = model.schedule
    text = describe_model(context, "mixed model for repeated measures")
    yield MethodsClause(MethodsSlot.MODEL, text, is_override=True)
    text = (
        f"Within each of the {schedule.subject_count:,} subjects, the covariance between the "
        f"{len(schedule.times):,} values of {context.get_label(schedule.setting.time)} was "
        f"{model.structure_label}."
    )
    yield MethodsClause(MethodsSlot.DESIGN, text)
    if schedule.missing_count:
        text = (
            f"Of the {schedule.missing_count + model.n:,} scheduled measurements, "
            f"{schedule.missing_count:,} were missing or incomplete. The model used all the "
            "others, without imputation, which assumes that measurements were missing at random."
        )
        yield MethodsClause(MethodsSlot.MISSING_DATA, text, is_override=True)


def iter_exhibits(context: ReportContext) -> Iterator[Exhibit]:
    """Yield the means and differences of `context` at each time, in place of overall effects."""
    visit_effects = context.analysis.visit_effects
    assert visit_effects
    time = context.get_label(visit_effects.schedule.setting.time)
    for name, content in (("visit-means", "means"), ("visit-differences", "comparisons")):
        yield Exhibit(
            name,
            visits.build_blocks,
            f"the {content} at each {time}",
            Priority.ANSWER,
            Position.ANSWER,
            block_name=name,
        )
    if visit_effects.arm and visit_effects.arm is context.analysis.effects.focal_predictor:
        yield omit_exhibit("focal-effect")
    yield Exhibit(
        "effect-plot",
        lambda context: [VisitPlotBuilder(context, visit_effects).build_means_figure()],
        f"the means at each {time}",
        Priority.ANSWER,
        Position.ANSWER,
        in_brief=True,
    )
