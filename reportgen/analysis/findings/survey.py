"""The finding that states a survey's design."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.core import Analysis
from reportgen.analysis.findings.base import Finding
from reportgen.immutable import immutable


@immutable
class SampleDesign(Finding):
    """The weights and units of a survey sample, and the range of its design effects."""

    weights: str | None
    units: str
    design_df: int
    design_effects: tuple[float, ...]  # the smallest and largest, of the coefficients of terms

    kind = "survey_design"


def find_sample_design(analysis: Analysis) -> Iterator[Finding]:
    """Yield the design of `analysis`, if it is of a survey."""
    if analysis.options.survey is None:
        return
    from reportgen.inference.survey import SurveyInference  # other reports do not load it

    if isinstance(inference := analysis.inference, SurveyInference):
        parameters = analysis.model.parameters
        effects = inference.design_effects[parameters.get_indices(parameters.non_aliased_terms)]
        effects = effects[np.isfinite(effects)]
        yield SampleDesign(
            inference.survey.columns.weights,
            inference.describe_units(analysis.inputs.observation_noun),
            inference.design_df,
            (float(effects.min()), float(effects.max())) if len(effects) else (),
        )
