"""The results that a response with categories adds to an analysis."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from reportgen.analysis.categories.equation_serialization import serialize_equations
from reportgen.analysis.core import Analysis, ResponseResults
from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.records import Json
from reportgen.diagnostics.base import Diagnostics
from reportgen.formula.design import Design
from reportgen.formula.sample import Sample
from reportgen.immutable import immutable
from reportgen.models.base import FittedModel

if TYPE_CHECKING:
    from reportgen.analysis.imputation.completion import Imputation


class CategoryResults(ResponseResults):
    """The analysis of each outcome's equation, in a model that has such equations."""

    @cached_property
    def equations(self) -> Mapping[str, Analysis]:
        analysis = self.analysis
        equations = analysis.effects.equations.items()
        return {
            k: _EquationAnalysis(analysis.inputs, analysis, effects) for k, effects in equations
        }

    def compute_all(self) -> None:
        """Compute the configured results of each equation, to raise any `ReportError` now."""
        _ = [(equation.unadjusted, equation.subgroups) for equation in self.equations.values()]

    def extend_results(self, results: Json) -> Json:
        """Return `results` with the focal, unadjusted and subgroup effects of any equations."""
        config = self.analysis.config
        if not (self.equations and (config.focal_predictor or config.unadjusted)):
            return results
        return results | serialize_equations(self.analysis, self.equations)


def get_equation_analyses(analysis: Analysis) -> Mapping[str, Analysis]:
    """Return the analysis of each equation of `analysis`, by outcome; none if it has only one."""
    assert isinstance(analysis.response_results, CategoryResults)
    return analysis.response_results.equations


@immutable
class _EquationAnalysis(Analysis):
    """The analysis of the equation of `parent` that has `equation_effects`."""

    parent: Analysis
    equation_effects: Effects

    @cached_property
    def complete_rows(self) -> Sample:
        return self.parent.complete_rows

    @cached_property
    def imputation(self) -> "Imputation | None":
        return self.parent.imputation

    @cached_property
    def design(self) -> Design:
        return self.parent.design

    @cached_property
    def model(self) -> FittedModel:
        return self.equation_effects.model

    @cached_property
    def diagnostics(self) -> Diagnostics:
        return self.equation_effects.diagnostics

    @cached_property
    def effects(self) -> Effects:
        return self.equation_effects
