"""Adjusted tests of the fixed terms where no sums of squares or deviances divide among them."""

from collections.abc import Sequence
from typing import Self

from reportgen.config.schema import AdjustedSS
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.sums_of_squares import choose_ss_type
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.inference.estimates import JointTest
from reportgen.models.capabilities import HasRestrictedFits, HasVarianceParameters
from reportgen.models.iv.base import HasInstruments
from reportgen.models.random_effects import HasRandomEffects


@immutable
class TermTests:
    """A test of each term, adjusted as a sum of squares of `ss_type` would be."""

    ss_type: AdjustedSS
    tests: Sequence[JointTest]

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Test the terms, if `diagnostics` has any, and no analysis of variance or deviance."""
        model, inference = diagnostics.model, diagnostics.inference
        terms = model.design.formula.terms
        needs_table = isinstance(
            model, HasRandomEffects | HasVarianceParameters | HasRestrictedFits | HasInstruments
        )
        if not terms or (inference.traits.has_decomposition and not needs_table):
            return None
        ss_type = choose_ss_type(model)
        if ss_type == "II":
            return cls(
                ss_type, [_test_without_higher_terms(inference, i) for i in range(len(terms))]
            )
        if ss_type == "III" and model.design.has_factor_interaction:
            inference = inference.refit(Design.to_sum_coding)
        return cls(ss_type, inference.test_terms([[i] for i in range(len(terms))]))


def _test_without_higher_terms(inference: Inference, index: int) -> JointTest:
    """Test the term at `index` in a refit without the interactions that contain it."""
    model = inference.model
    terms = model.design.formula.terms
    kept = [i for i, term in enumerate(terms) if not terms[index].keys < term.keys]
    if len(kept) < len(terms):
        inference = inference.refit(lambda design: design.select_terms(kept))
    return inference.test_terms([[kept.index(index)]])[0]
