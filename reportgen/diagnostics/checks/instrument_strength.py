"""The check of the instruments' strength: the smallest first-stage F."""

from typing import Any, ClassVar, Self

import numpy as np

from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import Status
from reportgen.diagnostics.instruments import InstrumentTests
from reportgen.immutable import immutable


@immutable
class InstrumentStrength:
    """Whether the instruments of `tests` are strong enough for the usual tests and intervals."""

    tests: InstrumentTests

    name: ClassVar[str] = "instrument_strength"
    summary_module: ClassVar[str] = "instrument_checks"

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Run the check, if the model of `diagnostics` has instruments."""
        tests = diagnostics.find(InstrumentTests)
        return cls(tests) if tests else None

    @property
    def status(self) -> Status:
        if np.isnan(self.tests.weakest[1].statistic):
            return "unchecked"
        return "concern" if self.tests.is_weak else "ok"

    def serialize(self) -> dict[str, Any]:
        """Return no entries: the tests are under the model's "instruments"."""
        return {}


CHECK = InstrumentStrength
