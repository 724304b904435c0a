"""The candidate terms for stepwise selection and best subsets, and their hierarchy."""

from functools import cached_property

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.errors import ReportError
from reportgen.immutable import immutable
from reportgen.inference.sandwich_estimator import SandwichEstimator
from reportgen.models.base import FittedModel
from reportgen.models.qr_model import HasSumsOfSquares


@immutable
class CandidateTerms:
    """The terms that are not completely aliased, identified by their index in the formula."""

    model: HasSumsOfSquares
    prerequisites: dict[int, frozenset[int]]  # the lower-order terms that each term requires
    sandwich: SandwichEstimator | None = None  # set if the tests are robust

    def get_columns(self, terms: list[int]) -> list[int]:
        """Return the column indices of the submodel with `terms`, including the constant."""
        return [
            *self.model.basis.constant_columns,
            *(c for group in self.get_column_groups(terms) for c in group),
        ]

    def get_column_groups(self, terms: list[int]) -> list[list[int]]:
        """Return the column indices of each of `terms`."""
        return [self.model.design.coding.term_columns[term] for term in terms]

    @cached_property
    def basis(self) -> FloatArray:
        """The full model's orthonormal basis over the data rows, which only robust tests need."""
        return np.hstack([u for _, u in self.model.basis.iter_orthonormal_blocks()])

    def compute_sse(self, basis: FloatArray) -> float:
        """Return the error sum of squares of the submodel that the orthonormal `basis` spans."""
        effects = self.model.effects
        return self.model.sse + float(np.sum((effects - basis @ (effects @ basis)) ** 2))


def build_candidate_terms(model: HasSumsOfSquares) -> CandidateTerms:
    """Return the candidate terms of `model`, with their prerequisites."""
    return CandidateTerms(model, find_prerequisites(model))


def find_prerequisites(model: FittedModel) -> dict[int, frozenset[int]]:
    """Map each non-aliased term of `model` to the lower-order terms that must enter before it."""
    design, terms = model.design, model.design.formula.terms
    if model.is_exact:
        raise ReportError("the fit is exact, so the terms cannot be tested. Remove this key.")
    if model.parameters.has_constant and not design.formula.is_centred:
        raise ReportError(
            "the formula has no intercept but its terms add up to a constant, which a smaller "
            "model would lose. Remove the 0 or -1 from the formula."
        )
    groups, estimable = design.coding.term_columns, model.parameters.non_aliased_terms
    prerequisites = dict.fromkeys(estimable, frozenset[int]())
    for i in (i for i in estimable if sum(terms[i].powers.values()) > 1):
        prerequisites[i] = frozenset(j for j in estimable if terms[i].contains_term(terms[j]))
    for i in (i for i in estimable if len(terms[i].variables) > 1):
        contained = [j for j, term in enumerate(terms) if term.keys <= terms[i].keys]
        submodel_columns = design.select_terms(contained).coding.term_columns
        if len(submodel_columns[contained.index(i)]) != len(groups[i]):
            raise ReportError(
                f"{terms[i].name} shares a lower term with another interaction, and the formula "
                "lacks that term, so neither interaction can be removed separately. Write "
                "interactions with *, as in a*b."
            )
    return prerequisites
