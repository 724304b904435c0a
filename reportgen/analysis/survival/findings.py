"""Findings on the follow-up, the survival curves and the concordance of a Cox model."""

import math
from collections.abc import Iterator, Sequence

from reportgen.analysis.core import Analysis
from reportgen.analysis.findings.base import Finding
from reportgen.analysis.findings.conclusions import Verdict
from reportgen.analysis.findings.fit import rate_discrimination
from reportgen.analysis.findings.response import ResponseFindings
from reportgen.analysis.survival.results import get_survival_summary
from reportgen.analysis.survival.summary import SurvivalSummary
from reportgen.immutable import immutable


@immutable
class EventCount(Finding):
    """The events, censored rows, follow-up and strata of the model of `summary`."""

    summary: SurvivalSummary

    kind = "follow_up"
    describes_sample = True


@immutable
class MedianSurvival(Finding):
    """The Kaplan–Meier medians of `summary`, and the `log_rank` test of its groups."""

    summary: SurvivalSummary
    log_rank: Verdict | None

    kind = "median_survival"

    @property
    def variables(self) -> Sequence[str]:
        return [self.summary.groups.column] if self.summary.groups else []


@immutable
class Concordance(Finding):
    """Harrell's concordance on the fitted rows, with a `rating` such as "fair"."""

    value: float
    rating: str

    kind = "precision"


class SurvivalFindings(ResponseFindings):
    """The medians, follow-up and concordance of a survival time."""

    def find_answers(self, analysis: Analysis) -> Iterator[Finding]:
        """Yield the median survival of `analysis`."""
        summary = get_survival_summary(analysis)
        test = summary.log_rank
        yield MedianSurvival(summary, Verdict(test, analysis.config.alpha) if test else None)

    def find_descriptions(self, analysis: Analysis) -> Iterator[Finding]:
        """Yield the follow-up of `analysis`."""
        yield EventCount(get_survival_summary(analysis))

    def find_precision(self, analysis: Analysis) -> Iterator[Finding]:
        """Yield the concordance of `analysis`, if it has one and has predictors."""
        value = analysis.inference.fit_statistics.get("concordance", math.nan)
        if analysis.model.parameters.df_model and not math.isnan(value):
            yield Concordance(value, rate_discrimination(value))
