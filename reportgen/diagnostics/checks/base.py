"""The result and status of a check. A concern must be both significant and large.

Seven checks at the 5% level would flag a third of correct models, and with many rows any test
rejects. So each test uses the 1% level and must also reach a minimum effect size.
"""

from typing import Literal

import numpy as np

from reportgen.immutable import immutable
from reportgen.models.base import FittedModel

CHECK_ALPHA = 0.01
_BORDERLINE_ALPHA = 0.05
MIN_EFFECT_SIZE = 0.01

# "slight" is significant but small; "handled" is a violation that the standard errors correct for.
Status = Literal["ok", "slight", "handled", "concern", "unchecked"]
SEVERITY: tuple[Status, ...] = ("unchecked", "ok", "slight", "handled", "concern")


@immutable
class Check:
    """A test statistic, its p-value and an effect size. All are NaN if the test was not run."""

    statistic: float = np.nan
    p_value: float = np.nan
    effect_size: float = np.nan

    @property
    def is_significant(self) -> bool:
        return self.p_value < CHECK_ALPHA

    @property
    def is_borderline(self) -> bool:
        """Whether the test passes at the checks' level, and would fail at the usual one."""
        return CHECK_ALPHA <= self.p_value < _BORDERLINE_ALPHA

    def get_status(self, is_large: bool | None = None) -> Status:
        """Classify the result by its significance and by whether the departure `is_large`.

        By default it is large if `effect_size`, a fraction of the variation, reaches
        `MIN_EFFECT_SIZE`.
        """
        if np.isnan(self.p_value):
            return "unchecked"
        if self.p_value >= CHECK_ALPHA:
            return "ok"
        if is_large is None:
            is_large = self.effect_size >= MIN_EFFECT_SIZE
        return "concern" if is_large else "slight"

    def serialize(self) -> dict[str, float]:
        """Return the statistic and p-value, for the results JSON."""
        return {"statistic": self.statistic, "p_value": self.p_value}


UNTESTED = Check()


def get_worst_status(*statuses: Status) -> Status:
    """Return the most severe of `statuses`."""
    return max(statuses, key=SEVERITY.index)


def downgrade_if_handled(status: Status, is_handled: bool) -> Status:
    """Return `status`, with "concern" changed to "handled" if `is_handled` is true."""
    return "handled" if status == "concern" and is_handled else status


def has_testable_residuals(model: FittedModel) -> bool:
    """Return whether `model` is not an exact fit and has at least 2 residual df."""
    return not model.is_exact and model.df_residual >= 2
