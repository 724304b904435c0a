"""The multinomial logit model: each category against the reference, as in R's nnet::multinom."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.discrete.discrete_model import MNLogit

from reportgen.arrays import BoolArray, FloatArray, IntArray, find_largest_indices
from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.formula.response_categories import ResponseCategories
from reportgen.immutable import immutable
from reportgen.models.base import Engine
from reportgen.models.capabilities import ParameterDraw, RowLikelihood
from reportgen.models.categorical.base import EquationModel, HasEquations, ProbabilityDerivatives
from reportgen.models.categorical.engine import AnalyticDerivatives
from reportgen.models.categorical.likelihood import CategoryLikelihood, CategoryPoint
from reportgen.models.categorical.linear_map import CategoryMap
from reportgen.models.categorical.model import CategoricalModel
from reportgen.models.multinomial.equation import MultinomialEquation
from reportgen.models.multinomial.likelihood import (
    MultinomialLikelihood,
    compute_log_probabilities,
)

_MAX_RESIDUAL_SERIES = 4


class _WeightedMNLogit(AnalyticDerivatives, MNLogit):  # type: ignore[misc]
    """statsmodels' model, with weights."""


class MultinomialMap(CategoryMap):
    """The map of the coefficients of each equation in turn."""

    @property
    def _equation_count(self) -> int:
        return len(self.params) // self.basis.rank

    @cached_property
    def aliased_mask(self) -> BoolArray:
        is_aliased = np.isin(self.basis.coefficient_columns, self.basis.aliased_columns)
        return np.tile(is_aliased, self._equation_count)

    @property
    def coefficient_loadings(self) -> FloatArray:
        return self.parameter_loadings

    def _split_combinations(self, combinations: FloatArray) -> FloatArray:
        """Return a design row for each equation in each of `combinations`."""
        if combinations.shape[1] != len(self.aliased_mask):
            raise ReportError(
                "this needs a model with one linear predictor, and a multinomial model "
                "(`family: multinomial`) has one for each category. Remove this key, or compare "
                "two categories with `family: logistic`."
            )
        return combinations.reshape(-1, len(self.basis.coefficient_columns))

    def to_params(self, combinations: FloatArray) -> FloatArray:
        """Convert `combinations` of the reported parameters to combinations of `params`."""
        weights = self._compute_basis_weights(self._split_combinations(combinations))
        return weights.reshape(len(combinations), len(self.params))

    def is_identified(self, combinations: FloatArray) -> BoolArray:
        """Return whether each row of `combinations` satisfies the design's linear dependencies."""
        is_estimable = self.basis.is_estimable(self._split_combinations(combinations))
        return np.asarray(is_estimable.reshape(-1, self._equation_count).all(axis=1))

    def expand_directions(self, directions: FloatArray) -> FloatArray:
        """Convert `directions` of the basis to those of `params`, in every equation."""
        return np.asarray(np.kron(np.eye(self._equation_count), directions), float)


def _compute_ranks(categories: ResponseCategories) -> IntArray:
    """Return the code in the likelihood of each of `categories`, which is 0 for the reference."""
    return np.insert(np.arange(1, len(categories.levels)), categories.reference, 0)


@immutable
class MultinomialModel(CategoricalModel, HasEquations):
    """A fit of unordered categories."""

    likelihood: MultinomialLikelihood

    map_class = MultinomialMap

    @classmethod
    def build_likelihood(
        cls, design: Design, columns: FloatArray, has_constant: bool, weights: FloatArray
    ) -> CategoryLikelihood:
        """Return the likelihood of `design`, with `weights`, on its orthogonal `columns`."""
        assert design.categories is not None
        ranks = _compute_ranks(design.categories)
        codes = ranks[design.y.astype(np.intp)]
        return MultinomialLikelihood(columns, codes, weights, len(ranks), has_constant)

    @classmethod
    def fit_with_statsmodels(
        cls, likelihood: CategoryLikelihood, start: CategoryPoint, divergent: FloatArray
    ) -> CategoryPoint:
        """Return the maximum of `likelihood` from `start`, fixed along `divergent` directions."""
        exog = likelihood.columns.T
        model = _WeightedMNLogit(likelihood.codes, exog, check_rank=False, hasconst=False)
        return model.maximize_likelihood(likelihood, start, divergent)

    @property
    def engine(self) -> Engine:
        return Engine(
            "statsmodels.MNLogit",
            "maximum likelihood, as a multinomial logistic regression",
            "statsmodels fitted the rows by Newton’s method, on columns made orthonormal by a QR "
            "decomposition, with derivatives and starting values that reportgen computed.",
        )

    @property
    def is_ordered(self) -> bool:
        return False

    @cached_property
    def _equations(self) -> dict[str, EquationModel]:
        return {name: MultinomialEquation.from_parent(self, name) for name in self.design.equations}

    def get_equation(self, outcome: str) -> EquationModel:
        """Return the equation of the category `outcome`, as a model of one linear predictor."""
        if outcome not in self._equations:  # as in a refit to other rows
            raise ReportError(
                f'too few rows have the category "{outcome}", or the reference. Merge it with '
                "another."
            )
        return self._equations[outcome]

    def compute_probabilities(self, eta: FloatArray) -> FloatArray:
        """Return the K × m probabilities for the (K − 1) × m linear predictors `eta`."""
        return np.asarray(np.exp(compute_log_probabilities(eta))[_compute_ranks(self.categories)])

    def get_design_coef(self, coef: FloatArray) -> FloatArray:
        """Return `coef` with a column for each equation."""
        return coef.reshape(self.design.equation_count, -1).T

    def build_row_likelihood(self, draw: ParameterDraw) -> RowLikelihood:
        """Return the log probability of each row's category, which needs nothing of `draw`."""
        ranks = _compute_ranks(self.categories)[self.category_codes]
        return lambda rows, eta: compute_log_probabilities(eta.T)[ranks[rows], np.arange(len(rows))]

    def differentiate_probabilities(
        self, eta: FloatArray, weights: FloatArray
    ) -> ProbabilityDerivatives:
        """Differentiate the probabilities at `eta`. No auxiliary parameter needs `weights`."""
        probabilities, reference = self.compute_probabilities(eta), self.categories.reference
        is_same_outcome = np.delete(np.eye(len(probabilities)), reference, axis=1)[:, :, None]
        by_predictors = is_same_outcome - np.delete(probabilities, reference, axis=0)
        by_predictors *= probabilities[:, None]
        no_auxiliary = np.zeros((len(probabilities), 0))
        return ProbabilityDerivatives(probabilities, by_predictors, no_auxiliary)

    def compute_probability_jacobian(self, rows: FloatArray, eta: FloatArray) -> FloatArray:
        """Return the K × m × parameters derivatives for the design `rows`, which give `eta`."""
        by_predictors = self.differentiate_probabilities(eta, np.ones(len(rows))).by_predictors
        jacobian = by_predictors.transpose(0, 2, 1)[..., None] * rows[:, None]
        return np.asarray(jacobian.reshape(len(jacobian), len(rows), len(self.coef)))

    @property
    def fitted_probabilities(self) -> FloatArray:
        slopes = self.optimum.params.reshape(self.design.equation_count, -1)
        return self.compute_probabilities(slopes @ self.likelihood.columns)

    def compute_score_residuals(self) -> FloatArray:
        """Return an indicator less its probability, for each of the commonest categories."""
        codes = self.category_codes
        commonest = find_largest_indices(np.bincount(codes) * 1.0, _MAX_RESIDUAL_SERIES)
        residuals = (codes == commonest[:, None]) - self.fitted_probabilities[commonest]
        return np.asarray(residuals * self.likelihood.weights)

    def to_statsmodels(self, vcov: FloatArray, test_df: float | None) -> Any:
        """Return MNLogit results with the covariance `vcov`, whose tests are z tests."""
        self._check_exportable(vcov)
        design, is_kept = self.design, np.isfinite(self.coef)
        equation = self.get_equation(design.equations[0])
        index = pd.Index(design.sample.row_numbers, name="row")
        x = pd.DataFrame(
            design.build_matrix(slice(0, self.n)), index, equation.design.coefficient_names
        )
        levels = pd.Index([self.categories.reference_level, *design.equations])
        y = pd.Series(
            pd.Categorical.from_codes(self.likelihood.codes, levels),
            index,
            name=design.formula.response.name,
        )
        with warnings.catch_warnings(action="ignore"):  # no iteration is requested
            model = MNLogit(y, x.loc[:, is_kept[: x.shape[1]]])
            results = model.fit(self.coef[is_kept], "bfgs", 0, disp=False, skip_hessian=True)
        return self._attach_estimates(results, vcov[np.ix_(is_kept, is_kept)])
