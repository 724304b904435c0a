"""The table of the focal predictor, and the Methods clause on its adjusted means."""

from collections.abc import Iterator

from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import (
    Exhibit,
    MethodsClause,
    MethodsSlot,
    Position,
    Priority,
)
from reportgen.report.prose.wording import EffectFormatter
from reportgen.report.tables.focal import build_focal_table


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the clause that defines the adjusted means of the focal predictor of `context`."""
    focal = context.analysis.focal_effect
    if context.analysis.mediation or not (focal and focal.has_covariates):  # no mean is adjusted
        return
    if focal.has_levels and focal.has_changes and focal.effects.has_means:
        mean = EffectFormatter(context).terminology.mean
        text = (
            f"The {mean} for each level of {context.get_label(focal.predictor.name)} is the "
            "average of the model’s predictions with the whole sample set to that level "
            "(marginal standardisation)."
        )
        yield MethodsClause(MethodsSlot.ESTIMATES, text)


def iter_exhibits(context: ReportContext) -> Iterator[Exhibit]:
    """Yield the table of the focal levels of `context`. A slope needs only its sentence."""
    if (focal := context.analysis.focal_effect) and focal.has_levels:
        content = f"the effect of {context.get_label(focal.predictor.name)}"
        yield Exhibit("focal-effect", build_focal_table, content, Priority.ANSWER, Position.ANSWER)
