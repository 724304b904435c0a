"""Findings on an event study: its average effect and its leads, or that it is not identified."""

from collections.abc import Iterator, Sequence

from reportgen.analysis.core import Analysis
from reportgen.analysis.event_study.estimation import EventStudy
from reportgen.analysis.findings.base import Finding
from reportgen.analysis.findings.conclusions import Change, Verdict, judge_test
from reportgen.immutable import immutable


@immutable
class EventStudyFinding(Finding):
    """A statement about `study`."""

    study: EventStudy

    @property
    def variables(self) -> Sequence[str]:
        return [self.study.predictor.name]


@immutable
class AverageEventEffect(EventStudyFinding):
    """The mean `change` over the periods after the reference."""

    change: Change

    kind = "event_study_effect"

    @property
    def quoted_changes(self) -> Sequence[Change]:
        return [self.change]


@immutable
class PreTrend(EventStudyFinding):
    """The `verdict` of the joint test of the periods before the reference."""

    verdict: Verdict

    kind = "pre_trend"

    @property
    def is_warning(self) -> bool:
        return self.verdict.is_significant


@immutable
class UnidentifiedPath(EventStudyFinding):
    """Some period is aliased, so that no period's effect is reported."""

    kind = "event_study_not_identified"
    is_warning = True


def find_event_study_results(analysis: Analysis) -> Iterator[Finding]:
    """Yield the conclusions of the event study of `analysis`, if it is one."""
    if (study := analysis.event_study) is None:
        return
    if study.pre_trend is None:
        yield UnidentifiedPath(study)
        return
    yield AverageEventEffect(study, Change(study.average_effect))
    yield PreTrend(study, judge_test(analysis.effects, study.pre_trend))
