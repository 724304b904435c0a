"""The check of over-identifying restrictions: whether the instruments give the same estimate."""

from typing import Any, ClassVar, Self

from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import Check, Status
from reportgen.diagnostics.instruments import InstrumentTests
from reportgen.immutable import immutable


@immutable
class Overidentification:
    """Sargan's test or, if `is_robust`, the test that allows for the model's standard errors."""

    check: Check
    is_robust: bool

    name: ClassVar[str] = "overidentification"
    summary_module: ClassVar[str] = "instrument_checks"

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Run the check, if the model of `diagnostics` has more instruments than it needs."""
        tests = diagnostics.find(InstrumentTests)
        if tests is None or (sargan := tests.sargan) is None:
            return None
        test = tests.robust_overidentification or sargan
        return cls(Check(test.statistic, test.p_value), test is not sargan)

    @property
    def status(self) -> Status:
        # A small correlation with the errors can be a large bias, so no size excuses it.
        return self.check.get_status(is_large=True)

    def serialize(self) -> dict[str, Any]:
        """Return no entries: the tests are under the model's "instruments"."""
        return {}


CHECK = Overidentification
