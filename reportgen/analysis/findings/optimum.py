"""Findings on the best settings."""

from collections.abc import Iterator, Sequence

from reportgen.analysis.core import Analysis
from reportgen.analysis.findings.base import Finding
from reportgen.analysis.optimization.optimum import Optimum
from reportgen.analysis.optimization.search import is_discrete
from reportgen.analysis.optimization.surface import ResponseSurface
from reportgen.immutable import immutable


@immutable
class BestSettings(Finding):
    """The optimum. It `has_ties` if targets are met and leave some setting free."""

    optimum: Optimum
    has_ties: bool

    kind = "optimum"


@immutable
class UnmetGoals(Finding):
    """The `surfaces` whose desirability is 0 even at the best settings."""

    surfaces: Sequence[ResponseSurface]

    kind = "unmet_goals"
    is_warning = True


def find_best_settings(analysis: Analysis) -> Iterator[Finding]:
    """Yield the best settings of `analysis`, and the goals that they do not meet."""
    if (optimum := analysis.optimum) is None:
        return
    surfaces = optimum.space.surfaces
    continuous_count = sum(not is_discrete(predictor) for predictor in optimum.space.predictors)
    are_targets_met = optimum.desirability > 1 - 1e-6 and all(
        s.goal.kind == "target" for s in surfaces
    )
    yield BestSettings(optimum, are_targets_met and continuous_count > len(surfaces))
    if unmet := [s for s, score in zip(surfaces, optimum.scores, strict=True) if score <= 1e-9]:
        yield UnmetGoals(unmet)
