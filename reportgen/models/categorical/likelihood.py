"""The likelihood of a model of categories on orthonormal columns, and its maximisation.

Both likelihoods are concave, so Newton's method with step halving reaches the maximum. Under
separation there is none: some probabilities tend to 0, and the parameters diverge along the
directions that the remaining probabilities do not constrain.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.errors import ReportError
from reportgen.immutable import immutable
from reportgen.models.linalg.information import solve_information

VANISHING_PROBABILITY = 1e-6
_DECREMENT_TOLERANCE = 1e-11  # the squared length of a Newton step, in standard errors
_MAX_ITERATIONS, _MAX_HALVINGS = 200, 40
_MIN_NORM = 1e-3  # of the information, which vanishes under complete separation
_RANK_TOLERANCE = 1e-13
_MAX_STEP = 20.0  # on columns of unit root mean square


@immutable
class CategoryPoint:
    """The log-likelihood at `params`, its derivatives, and the least probability of any row."""

    params: FloatArray
    log_likelihood: float
    gradient: FloatArray
    information: FloatArray
    min_probability: float

    def add(self, other: "CategoryPoint") -> "CategoryPoint":
        """Return the sum of this part of a likelihood and `other`, which has the same `params`."""
        return CategoryPoint(
            self.params,
            self.log_likelihood + other.log_likelihood,
            self.gradient + other.gradient,
            self.information + other.information,
            min(self.min_probability, other.min_probability),
        )


@immutable
class CategoryLikelihood(ABC):
    """A weighted likelihood of the category `codes`.

    Attributes:
        columns: Orthogonal columns of unit root mean square, transposed.
        weights: The rows' weights, scaled to a mean of 1.
    """

    columns: FloatArray
    codes: IntArray
    weights: FloatArray
    category_count: int

    @property
    def category_totals(self) -> FloatArray:
        return np.asarray(np.bincount(self.codes, self.weights, self.category_count), float)

    @property
    @abstractmethod
    def null_params(self) -> FloatArray:
        """The parameters of the model with no terms, if that has no offset."""

    @abstractmethod
    def evaluate(self, params: FloatArray) -> CategoryPoint:
        """Return the log-likelihood at `params`, which is −∞ where they are invalid."""

    @abstractmethod
    def compute_constraint_products(self, params: FloatArray) -> FloatArray:
        """Return a cross-product matrix of the log odds that do not diverge at `params`."""

    @abstractmethod
    def iter_scores(self, params: FloatArray) -> Iterator[tuple[slice, FloatArray]]:
        """Yield blocks of the rows' weighted scores at `params`, with a column for each row."""

    @abstractmethod
    def add_columns(
        self, params: FloatArray, columns: FloatArray, row_mask: BoolArray
    ) -> tuple[Self, FloatArray, IntArray]:
        """Return the likelihood of the rows in `row_mask`, with `columns` added.

        Also return `params` with zeros for those columns, and each column's indices among them.
        """

    @abstractmethod
    def compute_unit_information(self, params: FloatArray) -> float:
        """Return the information at `params` of an unrelated column of variance 1."""

    def _select_rows(self, row_mask: BoolArray, added_columns: FloatArray) -> Self:
        columns = np.vstack([self.columns[:, row_mask], added_columns])
        codes, weights = self.codes[row_mask], self.weights[row_mask]
        return replace(self, columns=columns, codes=codes, weights=weights)

    def maximize(
        self, start: CategoryPoint, space: FloatArray | None = None, tolerance: float = 0.0
    ) -> CategoryPoint:
        """Return the maximum from `start`, moving only along the orthonormal columns of `space`.

        The search may stop at a squared distance of `tolerance` standard errors from it, unless a
        probability is small enough for the remaining gain to be that of separation.
        """
        point = start
        for _ in range(_MAX_ITERATIONS):
            if space is None:
                step = solve_information(point.information, point.gradient, _MIN_NORM)
            else:
                information = space.T @ point.information @ space
                step = space @ solve_information(information, point.gradient @ space, _MIN_NORM)
            decrement = float(step @ point.gradient)
            allowance = min(tolerance, point.min_probability * float(self.weights.min()) / 2)
            if decrement < max(_DECREMENT_TOLERANCE, allowance):
                return point
            max_step = max(_MAX_STEP, float(np.abs(point.params).max()))
            step *= min(1, max_step / np.abs(step).max())
            if (better := self._search_line(point, step)) is None:
                if decrement < 1e-6:  # rounding error hides the remaining gain
                    return point
                break
            point = better
        raise build_convergence_error()

    def _search_line(self, point: CategoryPoint, step: FloatArray) -> CategoryPoint | None:
        allowance = 1e-13 * (abs(point.log_likelihood) + 1)
        for halvings in range(_MAX_HALVINGS):
            trial = self.evaluate(point.params + step / 2**halvings)
            if trial.log_likelihood >= point.log_likelihood - allowance:
                return trial
        return None

    def find_divergent_directions(self, point: CategoryPoint) -> FloatArray:
        """Return the orthonormal directions along which the maximum at `point` is at infinity."""
        if point.min_probability > VANISHING_PROBABILITY:
            return np.zeros((len(point.params), 0))
        eigenvalues, vectors = np.linalg.eigh(self.compute_constraint_products(point.params))
        return np.asarray(vectors[:, eigenvalues < _RANK_TOLERANCE * len(self.codes)])


def compute_orthogonal_complement(directions: FloatArray) -> FloatArray:
    """Return an orthonormal basis for what the independent columns `directions` do not span."""
    if not directions.shape[1]:
        return np.eye(len(directions))
    return np.asarray(np.linalg.qr(directions, mode="complete").Q[:, directions.shape[1] :])


def compute_covariance_root(information: FloatArray, divergent: FloatArray) -> FloatArray:
    """Return a root of the inverse of `information`, without the `divergent` directions."""
    finite = compute_orthogonal_complement(divergent)
    try:
        factor = np.linalg.cholesky(finite.T @ information @ finite)
    except np.linalg.LinAlgError:
        raise build_convergence_error() from None
    return np.asarray(np.linalg.solve(factor, finite.T).T)


def build_convergence_error() -> ReportError:
    """Return the error for a likelihood whose maximum was not found."""
    return ReportError(
        "the fit did not converge. Check the predictors, weights and any offset for extreme "
        "values, or merge rare categories of the response."
    )
