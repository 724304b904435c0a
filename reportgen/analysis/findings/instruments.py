"""Findings on an instrumental-variable model: its design, its endogeneity and weak instruments."""

from collections.abc import Iterator

from reportgen.analysis.core import Analysis
from reportgen.analysis.findings.base import Finding
from reportgen.analysis.findings.conclusions import Verdict
from reportgen.diagnostics.instruments import InstrumentTests
from reportgen.immutable import immutable


@immutable
class InstrumentDesign(Finding):
    """What is instrumented by what, with the Wu–Hausman test of `endogeneity`."""

    tests: InstrumentTests
    endogeneity: Verdict

    kind = "instruments"


class ExclusionRestriction(Finding):
    """The estimates assume that the instruments act only through the model's terms."""

    kind = "exclusion_restriction"


@immutable
class WeakInstruments(Finding):
    """A first-stage F of `tests` is too small for the usual tests and intervals."""

    tests: InstrumentTests

    kind = "weak_instruments"
    is_warning = True


def find_instrument_design(analysis: Analysis) -> Iterator[Finding]:
    """Yield the design of the instruments of `analysis`."""
    if tests := analysis.diagnostics.find(InstrumentTests):
        yield InstrumentDesign(tests, Verdict(tests.wu_hausman, analysis.config.alpha))


def find_exclusion_restriction(analysis: Analysis) -> Iterator[Finding]:
    """Yield the assumption on which the instrumented estimates of `analysis` rest."""
    if analysis.diagnostics.find(InstrumentTests):
        yield ExclusionRestriction()


def find_weak_instruments(analysis: Analysis) -> Iterator[Finding]:
    """Yield a warning if the instruments of `analysis` are weak."""
    if (tests := analysis.diagnostics.find(InstrumentTests)) and tests.is_weak:
        yield WeakInstruments(tests)
