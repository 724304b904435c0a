"""Findings on the random terms of a mixed model."""

from collections.abc import Iterator, Sequence

from reportgen.analysis.core import Analysis
from reportgen.analysis.findings.base import Finding
from reportgen.diagnostics.group_structure import GroupStructure
from reportgen.diagnostics.variance_components import Component, VarianceComponents
from reportgen.formula.random_design import RandomDesign
from reportgen.immutable import immutable
from reportgen.models.random_effects import HasRandomEffects, RandomEffects


@immutable
class GroupedDesign(Finding):
    """The groupings of the rows, with their counts, and which are nested or crossed."""

    structure: GroupStructure

    kind = "design"


@immutable
class VarianceShares(Finding):
    """Nakagawa's R², which is None without fixed terms, and the ICC, which is NaN with slopes."""

    r_squared: tuple[float, float] | None  # marginal and conditional
    icc: float

    kind = "variance_shares"


@immutable
class RandomSlope(Finding):
    """A slope that varies between groups, with the SD in `component`."""

    component: Component

    kind = "random_slope"

    @property
    def variables(self) -> Sequence[str]:
        return self.component.effects.design.term.group.columns


@immutable
class SingularFit(Finding):
    """The covariance of the random `effects` is on the boundary of its range."""

    effects: RandomEffects

    kind = "singular_fit"
    is_warning = True

    @property
    def variables(self) -> Sequence[str]:
        return self.effects.design.term.group.columns


@immutable
class ReusedIds(Finding):
    """The few ids of `inner` recur in the groups of `outer`, and may be meant as nested."""

    outer: RandomDesign
    inner: RandomDesign

    kind = "reused_ids"
    is_warning = True

    @property
    def variables(self) -> Sequence[str]:
        return self.inner.term.group.columns


def find_grouped_design(analysis: Analysis) -> Iterator[Finding]:
    """Yield the groupings of the model of `analysis`, if it has random terms."""
    if structure := analysis.diagnostics.find(GroupStructure):
        yield GroupedDesign(structure)


def find_variance_shares(analysis: Analysis) -> Iterator[Finding]:
    """Yield how the variance of a mixed model of `analysis` divides, and its first random slope."""
    if (table := analysis.diagnostics.find(VarianceComponents)) is None:
        return
    summary = analysis.model.fit_statistics
    r_squared = summary["r_squared_marginal"], summary["r_squared_conditional"]
    yield VarianceShares(r_squared if analysis.model.parameters.df_model else None, summary["icc"])
    slopes = (c for c in table.components if c.index or not c.effects.design.term.intercept)
    if component := next((slope for slope in slopes if slope.sd.estimate > 0), None):
        yield RandomSlope(component)


def find_singular_terms(analysis: Analysis) -> Iterator[Finding]:
    """Yield each random term of the model of `analysis` whose estimate is singular."""
    if isinstance(model := analysis.model, HasRandomEffects):
        yield from (SingularFit(effects) for effects in model.random_effects if effects.is_singular)


def find_reused_ids(analysis: Analysis) -> Iterator[Finding]:
    """Yield each pair of crossed groupings of `analysis` that may be meant as nested."""
    if structure := analysis.diagnostics.find(GroupStructure):
        yield from (ReusedIds(*pair) for pair in structure.find_reused_ids())
