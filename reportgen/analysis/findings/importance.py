"""The finding on the variables with the largest shares of R²."""

from collections.abc import Iterator, Sequence

from reportgen.analysis.core import Analysis
from reportgen.analysis.findings.base import Finding
from reportgen.analysis.findings.evidence import assess_predictors
from reportgen.analysis.importance.relative_importance import Importance
from reportgen.immutable import immutable

_MAX_NAMED = 4
_MIN_HIDDEN_SHARE = 0.1


@immutable
class LeadingShares(Finding):
    """The first few variables of `importance`.

    `hidden_variables` are those of them whose share is mostly common to other variables, and
    whose own tests are not significant.
    """

    importance: Importance
    hidden_variables: Sequence[str]

    kind = "importance"

    @property
    def variables(self) -> Sequence[str]:
        return self.importance.variables[:_MAX_NAMED]


def find_leading_shares(analysis: Analysis) -> Iterator[Finding]:
    """Yield the largest shares of R² in `analysis`, if it has several variables to compare."""
    if (importance := analysis.importance) and len(importance.variables) > 1 and importance.total:
        nonsignificant = {
            e.predictor.name
            for e in assess_predictors(analysis.effects)
            if e.strength == "nonsignificant"
        }
        is_mostly_common = importance.unique_r_squared < importance.r_squared / 3
        leading = zip(
            importance.variables[:_MAX_NAMED], is_mostly_common, importance.shares, strict=False
        )
        hidden = [
            name
            for name, is_common, share in leading
            if is_common and share > _MIN_HIDDEN_SHARE and name in nonsignificant
        ]
        yield LeadingShares(importance, hidden)
