"""Likelihood-ratio tests of terms, for a model that can refit its submodels."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

import numpy as np

from reportgen.immutable import immutable
from reportgen.inference.estimates import JointTest
from reportgen.inference.wald import WaldInference
from reportgen.models.glm.base import HasDeviance

MAX_REFIT_COST = 30_000_000  # rows × coefficients × terms, at which the refits take a few seconds


@immutable
class LikelihoodRatioInference(WaldInference):
    """Wald estimates, with terms tested by likelihood ratio where the refits are affordable."""

    model: HasDeviance

    @property
    def uses_likelihood_ratio(self) -> bool:
        return can_refit_submodels(self.model)

    def test_terms(self, groups: Sequence[Collection[int]]) -> list[JointTest]:
        """Test dropping each of `groups` of terms."""
        model = self.model
        if not self.uses_likelihood_ratio:
            return super().test_terms(groups)
        all_terms = range(len(model.design.formula.terms))
        full_columns = list_submodel_columns(model, all_terms)
        reduced_terms = ([term for term in all_terms if term not in group] for group in groups)
        submodels = [list_submodel_columns(model, terms) for terms in reduced_terms]
        model.prefit_submodels(submodels)
        return [compute_likelihood_ratio(model, columns, full_columns) for columns in submodels]

    @cached_property
    def overall_test(self) -> JointTest:
        """A likelihood ratio at any size, since the null model is fitted anyway."""
        basis = self.model.span_basis
        return compute_likelihood_ratio(self.model, basis.constant_columns, basis.span.columns)


def can_refit_submodels(model: HasDeviance) -> bool:
    """Return whether `model` is small enough, or is separated and so has no Wald test."""
    is_small = are_refits_affordable(
        model.n, model.parameters.rank, len(model.design.formula.terms)
    )
    return is_small or bool(model.parameters.nonfinite_indices)


def are_refits_affordable(row_count: int, rank: int, term_count: int) -> bool:
    """Return whether a model of `row_count` rows and this `rank` is refitted `term_count` times."""
    return row_count * rank * term_count <= MAX_REFIT_COST


def list_submodel_columns(model: HasDeviance, terms: Iterable[int]) -> list[int]:
    """Return the columns of the triangle of `model` for the submodel that has `terms`."""
    term_columns = model.design.coding.term_columns
    columns = (column for term in terms for column in term_columns[term])
    return [*model.linear_map.submodel_constant, *columns]


def compute_likelihood_ratio(
    model: HasDeviance, reduced_columns: Sequence[int], full_columns: Sequence[int]
) -> JointTest:
    """Test the submodel of `model` with `reduced_columns` against that with `full_columns`."""
    reduced_rank, reduced_deviance = model.fit_submodel(reduced_columns)
    full_rank, full_deviance = model.fit_submodel(full_columns)
    df, increase = full_rank - reduced_rank, max(reduced_deviance - full_deviance, 0.0)
    return compute_deviance_test(model, df, increase)


def compute_deviance_test(model: HasDeviance, df: int, increase: float) -> JointTest:
    """Test an `increase` on `df` in the deviance of `model`, by F if it has a `test_df`."""
    statistic = increase / model.dispersion if df > 0 else np.nan
    return JointTest.from_wald(df, model.test_df, statistic, increase)
