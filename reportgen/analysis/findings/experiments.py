"""The finding on which terms of a designed experiment are significant in coded units."""

from collections.abc import Iterator, Sequence

from reportgen.analysis.core import Analysis
from reportgen.analysis.experiments.coded_model import CodedModel
from reportgen.analysis.findings.base import Finding
from reportgen.immutable import immutable


@immutable
class ActiveEffects(Finding):
    """The `indices` of the significant columns of `coded`, largest first."""

    coded: CodedModel
    indices: Sequence[int]

    kind = "coded_effects"


def find_active_effects(analysis: Analysis) -> Iterator[Finding]:
    """Yield the significant terms of `analysis`, if only coded units can test its main effects.

    Without an interaction or a power, the tests of the variables say the same.
    """
    if (coded := analysis.coded_model) is None or analysis.effects.focal_predictor:
        return
    terms = analysis.model.design.formula.terms
    has_only_main_effects = len(terms) == len(analysis.model.design.formula.predictor_columns)
    has_level_columns = any(level for column in coded.columns for _, level in column.parts)
    if coded.pseudo_standard_error or not (has_only_main_effects or has_level_columns):
        is_significant = coded.term_estimates.significant
        yield ActiveEffects(coded, [i for i in coded.ranked_indices if is_significant[i]])
