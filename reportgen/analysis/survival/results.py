"""The results that a survival time adds to an analysis."""

from collections.abc import Callable
from functools import cached_property

from reportgen.analysis.core import Analysis, ResponseResults
from reportgen.analysis.records import Json
from reportgen.analysis.survival.serialization import serialize_survival
from reportgen.analysis.survival.summary import SurvivalSummary


class SurvivalResults(ResponseResults):
    """The survival curves of an analysis."""

    @cached_property
    def summary(self) -> SurvivalSummary:
        resolved = self.analysis.inputs.resolved
        return SurvivalSummary(self.analysis.effects, resolved.describe_by, resolved.at)

    def compute_all(self) -> None:
        """Parse the configured times, to raise any `ReportError` now."""
        _ = self.summary.configured_times

    def schedule_passes(self, passes: list[Callable[[], object]]) -> list[Callable[[], object]]:
        """Split the first of `passes`, because the concordance takes as long as all the checks."""
        diagnostics, summary = self.analysis.diagnostics, self.summary

        def run_checks() -> object:
            results = diagnostics.check_results
            return results and results.statuses, summary.median_follow_up

        return [lambda: diagnostics.summary, run_checks, *passes[1:]]

    def extend_results(self, results: Json) -> Json:
        """Return `results` with the medians, curves and log-rank test among the model's keys."""
        return results | {"model": results["model"] | serialize_survival(self.summary)}


def get_survival_summary(analysis: Analysis) -> SurvivalSummary:
    """Return the survival curves of `analysis`, whose response must be a survival time."""
    assert isinstance(analysis.response_results, SurvivalResults)
    return analysis.response_results.summary
