"""The proportional-hazards check: no hazard ratio changes much over the follow-up."""

import math
from typing import Any, ClassVar, Self

from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import Check, Status
from reportgen.diagnostics.time_trends import TermTrend, TimeTrends
from reportgen.immutable import immutable
from reportgen.inference.estimates import JointTest

MIN_CHANGE = math.log(1.5)
_TERM_ALPHA = 0.05


@immutable
class ProportionalHazards:
    """The test of all the trends in `trends`."""

    trends: TimeTrends

    name: ClassVar[str] = "proportional_hazards"
    summary_module: ClassVar[str] = "survival_checks"
    recommender: ClassVar[str] = (
        "reportgen.analysis.survival.recommendations:recommend_time_varying_effects"
    )

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Run the check, if the model of `diagnostics` has a hazard ratio."""
        trends = diagnostics.find(TimeTrends)
        return cls(trends) if trends else None

    @property
    def check(self) -> Check:
        test = self.trends.global_test
        return Check(test.statistic, test.p_value)

    @property
    def ranked_terms(self) -> list[TermTrend]:
        """The terms that have a test, from the smallest p-value."""
        tested = (trend for trend in self.trends.terms if not math.isnan(trend.test.p_value))
        return sorted(tested, key=lambda trend: (trend.test.p_value, -trend.test.statistic))

    @property
    def changing_terms(self) -> list[TermTrend]:
        """The terms whose trend is large, among the significant ones or else the clearest."""
        ranked = self.ranked_terms
        suspects = [trend for trend in ranked if trend.test.p_value < _TERM_ALPHA] or ranked[:1]
        return [trend for trend in suspects if trend.change >= MIN_CHANGE]

    @property
    def status(self) -> Status:
        return self.check.get_status(is_large=bool(self.changing_terms))

    def serialize(self) -> dict[str, Any]:
        """Return the global test and that of each term, for the results JSON."""
        terms = self.trends.model.design.formula.terms
        entries = [
            {"term": terms[t.term].name, **_serialize_test(t.test)} for t in self.trends.terms
        ]
        return {self.name: {**_serialize_test(self.trends.global_test), "terms": entries}}


CHECK = ProportionalHazards


def _serialize_test(test: JointTest) -> dict[str, float]:
    return {"statistic": test.statistic, "df": test.df, "p_value": test.p_value}
