"""The entries of `fail_on`: two named conditions, and thresholds such as `validation.rmse > 3`."""

import operator
import re
from typing import Self

from reportgen.errors import find_closest_match
from reportgen.immutable import immutable

NAMED_CONDITIONS = ("assumptions", "drift")
_COMPARISONS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}
_THRESHOLD = re.compile(
    r"(?:summary\.)?((?:validation\.)?[a-z_][a-z_\d]*)\s*([<>]=?)\s*"
    r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(%?)"
)


@immutable
class Threshold:
    """A comparison of one metric with a limit, such as `r_squared < 0.7`."""

    metric: str  # a key of the summary, or "validation." and one of its keys
    comparison: str
    limit: float

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse `text` as a threshold, or raise ValueError. A limit with % is divided by 100."""
        match = _THRESHOLD.fullmatch(text.lower().replace("≤", "<=").replace("≥", ">="))
        if not match:
            closest_name = find_closest_match(text, NAMED_CONDITIONS)
            fix = "Write assumptions, drift, or a threshold such as r_squared < 0.7"
            if closest_name:
                fix = f'Write "{closest_name}"'
            raise ValueError(f'"{text}" is no condition. {fix}')
        metric, comparison, number, percent_sign = match.groups()
        limit = float(number) / 100 if percent_sign else float(number)
        return cls(metric, comparison, limit)

    def is_met_by(self, value: float) -> bool:
        """Return whether the comparison is true when the metric equals `value`."""
        return bool(_COMPARISONS[self.comparison](value, self.limit))


def validate_condition(text: str) -> str:
    """Return `text` stripped, or raise ValueError if it is not a named condition or a threshold."""
    if (text := text.strip()) not in NAMED_CONDITIONS:
        Threshold.parse(text)
    return text
