"""The extension point at which a kind of response adds its own findings."""

from collections.abc import Iterator

from reportgen.analysis.core import Analysis
from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.findings.base import Detail, Finding
from reportgen.analysis.findings.evidence import Evidence
from reportgen.immutable import immutable


@immutable
class ResponseFindings:
    """The findings in `effects` that only some responses have. By default there are none."""

    effects: Effects

    def find_answers(self, analysis: Analysis) -> Iterator[Finding]:
        """Yield what follows the effect of any focal predictor of `analysis`."""
        yield from ()

    def find_descriptions(self, analysis: Analysis) -> Iterator[Finding]:
        """Yield what describes the response of `analysis`, after the overall test."""
        yield from ()

    def find_precision(self, analysis: Analysis) -> Iterator[Finding]:
        """Yield how well the model of `analysis` predicts its own rows."""
        yield from ()

    def iter_estimates(self, evidence: Evidence) -> Iterator[Detail]:
        """Yield the estimates for the predictor of `evidence`, if the model has no contrasts."""
        yield from ()

    def iter_closing_details(self, evidence: Evidence) -> Iterator[Detail]:
        """Yield what follows the estimates for the significant predictor of `evidence`."""
        yield from ()


def get_response_findings(effects: Effects) -> ResponseFindings:
    """Return the findings of the kind of response that the model of `effects` has."""
    response_type = effects.model.family.response_type
    return response_type.resolve_extension("findings", ResponseFindings)(effects)


def find_response_answers(analysis: Analysis) -> Iterator[Finding]:
    """Yield the answers that the response of `analysis` adds."""
    return get_response_findings(analysis.effects).find_answers(analysis)


def find_response_descriptions(analysis: Analysis) -> Iterator[Finding]:
    """Yield the description that the response of `analysis` adds."""
    return get_response_findings(analysis.effects).find_descriptions(analysis)


def find_response_precision(analysis: Analysis) -> Iterator[Finding]:
    """Yield the measure of precision that the response of `analysis` adds."""
    return get_response_findings(analysis.effects).find_precision(analysis)
