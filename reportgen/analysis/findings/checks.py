"""Findings on the assumption checks."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Literal

from reportgen.analysis.core import Analysis
from reportgen.analysis.findings.base import Finding
from reportgen.analysis.model_checking.config_change import Recommendation
from reportgen.diagnostics.base import CheckResult
from reportgen.diagnostics.checks.base import Status
from reportgen.diagnostics.checks.outliers import Outliers
from reportgen.immutable import immutable

# These can fail merely because the residuals still hold a term that the formula lacks.
_CHECKS_OF_RESIDUALS = ("constant_variance", "normality", "independence", "dispersion", "zeros")
_CHECKS_SENSITIVE_TO_ONE_ROW = ("linearity", "constant_variance", "normality")


@immutable
class FailedCheck(Finding):
    """A check whose `result` is a concern, with the changes that are recommended for it."""

    result: CheckResult
    recommendations: list[Recommendation]
    possible_cause: Literal["missing_term", "dominant_row"] | None = None  # another concern

    is_warning = True

    @property
    def kind(self) -> str:
        return self.result.name


@immutable
class OtherChecks(Finding):
    """The status of each check that raises no concern, by name."""

    statuses: Mapping[str, Status]

    kind = "other_checks"


def find_failed_checks(analysis: Analysis) -> Iterator[FailedCheck]:
    """Yield each check of `analysis` that raises a concern."""
    if checks := analysis.check_results:
        recommendations = analysis.recommendations
        lacks_term = "log_linearity" in recommendations or any(
            r.kind in ("add_term", "as_factor") for r in recommendations.get("linearity", ())
        )
        outliers = checks.results.get(Outliers.name)
        has_dominant_row = isinstance(outliers, Outliers) and outliers.has_dominant_row
        for name in checks.concerns:
            finding = FailedCheck(checks.results[name], recommendations[name])
            if has_dominant_row and name in _CHECKS_SENSITIVE_TO_ONE_ROW:
                finding = replace(finding, possible_cause="dominant_row")
            elif lacks_term and name in _CHECKS_OF_RESIDUALS:
                finding = replace(finding, possible_cause="missing_term")
            yield finding


def find_other_checks(analysis: Analysis) -> Iterator[Finding]:
    """Yield the checks of `analysis` that pass, are allowed for or were not run, if any."""
    statuses = analysis.check_results.statuses if analysis.check_results else {}
    if others := {name: status for name, status in statuses.items() if status != "concern"}:
        yield OtherChecks(others)
