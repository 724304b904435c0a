"""The incomplete columns: the model of each given the other predictors, and draws from it.

A value is drawn from that model times the likelihood of its row's response.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from reportgen.arrays import FloatArray, IntArray
from reportgen.data.dataset import CategoricalColumn, Column, NumericColumn
from reportgen.errors import ReportError
from reportgen.immutable import immutable
from reportgen.imputation.predictors import PredictorMatrix
from reportgen.imputation.regression import CategoryRegression, draw_normal_regression

ImputationMethod = Literal["normal", "lognormal", "logistic", "multinomial", "ordinal"]
ValueLikelihood = Callable[[IntArray, NDArray[Any]], FloatArray]
"""Maps indices into a column's missing rows, and a value for each, to a log-likelihood."""

MAX_LEVELS = 30
_MAX_DISCRETE_VALUES, _MIN_ROWS_PER_VALUE = 12, 3
_MIN_POINT_MASS, _MIN_POINT_COUNT = 0.25, 10  # of the observed values, at the lowest of them
_SLICE_SWEEPS, _MAX_SHRINKAGES = 2, 30


@immutable
class IncompleteColumn(ABC):
    """The column `name`. Its values are numbers, or the level codes of a categorical column."""

    name: str
    observed: Column

    @cached_property
    def rows(self) -> IntArray:
        """The indices of the missing values."""
        return np.flatnonzero(self.observed.missing)

    @property
    @abstractmethod
    def method(self) -> ImputationMethod: ...

    @property
    def parameter_count(self) -> int:
        """The number of coefficients that its model has for each predictor."""
        return 1

    @abstractmethod
    def build_features(self, values: NDArray[Any]) -> FloatArray:
        """Return the standardised predictors that `values` give to other columns, one per row."""

    def draw_initial_values(self, count: int, rng: np.random.Generator) -> NDArray[Any]:
        """Draw `count` of the observed values with `rng`."""
        return rng.choice(get_values(self.observed)[~self.observed.missing], count)

    @abstractmethod
    def draw_values(
        self,
        values: NDArray[Any],
        predictors: PredictorMatrix,
        likelihood: ValueLikelihood,
        rng: np.random.Generator,
    ) -> NDArray[Any]:
        """Draw with `rng` a new value for each of `rows`, given the current `values` of all rows.

        The column's model is fitted on `predictors`, and is multiplied by `likelihood`.
        """


@immutable
class ContinuousColumn(IncompleteColumn):
    """A number that, or whose logarithm if `is_logged`, has a normal linear model."""

    observed: NumericColumn
    is_logged: bool = False

    @property
    def method(self) -> ImputationMethod:
        return "lognormal" if self.is_logged else "normal"

    @cached_property
    def _mean_and_sd(self) -> tuple[float, float]:
        values = np.log(self.observed.values) if self.is_logged else self.observed.values
        return float(np.nanmean(values)), float(np.nanstd(values))

    def build_features(self, values: FloatArray) -> FloatArray:
        """Return `values`, or their logarithms, in standard deviations from the observed mean."""
        mean, sd = self._mean_and_sd
        return np.asarray(((np.log(values) if self.is_logged else values) - mean) / sd)[None]

    def _to_values(self, features: FloatArray) -> FloatArray:
        mean, sd = self._mean_and_sd
        return np.exp(mean + sd * features) if self.is_logged else mean + sd * features

    def draw_values(
        self,
        values: FloatArray,
        predictors: PredictorMatrix,
        likelihood: ValueLikelihood,
        rng: np.random.Generator,
    ) -> FloatArray:
        """Update the imputed `values` by slice sampling, with the arguments of the base class."""
        others, target = predictors.list_other_features(self.name), predictors.slices[self.name]
        df = len(values) - len(others)
        coef, sd = draw_normal_regression(predictors.gram, others, target.start, df, rng)
        features = predictors.features[:, self.rows]
        means, drawn = coef @ features[others], values[self.rows]
        deviations = features[target.start] - means
        log_likelihoods = likelihood(np.arange(len(means)), drawn)
        # Elliptical slice sampling (Murray, Adams and MacKay, 2010) needs no bound on the
        # likelihood, and moves however narrow that is beside the column's own model.
        for _ in range(_SLICE_SWEEPS):
            indices = np.arange(len(means))
            directions = rng.normal(0, sd, len(means))
            thresholds = log_likelihoods - rng.standard_exponential(len(means))
            angles = rng.uniform(0, 2 * np.pi, len(means))
            low, high = angles - 2 * np.pi, angles
            for _ in range(_MAX_SHRINKAGES):
                proposed = deviations[indices] * np.cos(angles)
                proposed += directions[indices] * np.sin(angles)
                candidates = self._to_values(means[indices] + proposed)
                candidate_likelihoods = likelihood(indices, candidates)
                is_accepted = candidate_likelihoods > thresholds[indices]
                accepted = indices[is_accepted]
                deviations[accepted] = proposed[is_accepted]
                drawn[accepted] = candidates[is_accepted]
                log_likelihoods[accepted] = candidate_likelihoods[is_accepted]
                if not len(indices := indices[~is_accepted]):
                    break
                low = np.where(angles < 0, angles, low)[~is_accepted]
                high = np.where(angles < 0, high, angles)[~is_accepted]
                angles = low + (high - low) * rng.random(len(indices))
        return np.asarray(drawn)


@immutable
class DiscreteColumn(IncompleteColumn):
    """A factor or a number whose imputed values are among the ascending `support`."""

    support: NDArray[Any]

    @property
    def method(self) -> ImputationMethod:
        if len(self.support) == 2:
            return "logistic"
        return "multinomial" if isinstance(self.observed, CategoricalColumn) else "ordinal"

    @property
    def parameter_count(self) -> int:
        return len(self._regression.scores)

    @cached_property
    def _regression(self) -> CategoryRegression:
        if self.method != "ordinal":
            return CategoryRegression(np.eye(len(self.support))[1:] - 1 / len(self.support))
        values = get_values(self.observed)
        return CategoryRegression(((self.support - np.nanmean(values)) / np.nanstd(values))[None])

    def _find_codes(self, values: NDArray[Any]) -> IntArray:
        """Return the index of the nearest element of `support` to each of `values`."""
        return np.searchsorted((self.support[1:] + self.support[:-1]) / 2, values)

    def build_features(self, values: NDArray[Any]) -> FloatArray:
        """Return centred indicators of the levels in `values`, or the standardised numbers."""
        return self._regression.scores[:, self._find_codes(values)]

    def draw_values(
        self,
        values: NDArray[Any],
        predictors: PredictorMatrix,
        likelihood: ValueLikelihood,
        rng: np.random.Generator,
    ) -> NDArray[Any]:
        """Draw from the exact conditional distribution, with the arguments of the base class."""
        z = predictors.features[predictors.list_other_features(self.name)[1:]]
        parameters = self._regression.draw_parameters(z, self._find_codes(values), rng)
        logits = self._regression.compute_logits(parameters, z[:, self.rows])
        indices = np.arange(len(self.rows))
        logits += [likelihood(indices, np.full(len(indices), value)) for value in self.support]
        # The largest of the logits plus Gumbel noise has the softmax distribution.
        drawn = self.support[np.argmax(logits + rng.gumbel(size=logits.shape), axis=0)]
        return np.where(np.isfinite(logits).any(axis=0), drawn, values[self.rows])


def get_values(column: Column) -> NDArray[Any]:
    """Return the numbers or the level codes of `column`."""
    return column.values if isinstance(column, NumericColumn) else column.codes


def build_incomplete_column(name: str, column: Column) -> IncompleteColumn:
    """Choose the kind of model for `column`, which is called `name`, from its observed values."""
    observed = get_values(column)[~column.missing]
    support, counts = np.unique(observed, return_counts=True)
    if len(support) < 2:
        raise ReportError(
            f'"{name}" has {"one distinct" if len(support) else "no"} observed value in the rows '
            "used, so it cannot be imputed. Remove it."
        )
    if isinstance(column, CategoricalColumn):
        if len(support) > MAX_LEVELS:
            raise ReportError(
                f'"{name}" has {len(support):,} levels, and at most {MAX_LEVELS} can be imputed. '
                "Merge levels, or leave out the rows that lack it with `where`."
            )
        return DiscreteColumn(name, column, support)
    if len(support) <= max(2, min(_MAX_DISCRETE_VALUES, len(observed) / _MIN_ROWS_PER_VALUE)):
        return DiscreteColumn(name, column, support)
    if counts[0] >= max(_MIN_POINT_MASS * len(observed), _MIN_POINT_COUNT):
        # A normal model would put as many values below the floor as the floor has.
        fractions = (np.arange(MAX_LEVELS - 1) + 0.5) / (MAX_LEVELS - 1)
        others = np.quantile(observed[observed > support[0]], fractions, method="nearest")
        return DiscreteColumn(name, column, np.unique(np.append(others, support[0])))
    return ContinuousColumn(name, column)


def choose_scale(column: IncompleteColumn, other_features: FloatArray) -> IncompleteColumn:
    """Return `column` with a log-normal model, if that fits its observed values better.

    `other_features` are the predictors of both models, one per row.
    """
    if not isinstance(column, ContinuousColumn) or column.observed.origin:
        return column
    is_observed = ~column.observed.missing
    values, z = column.observed.values[is_observed], other_features[:, is_observed].T
    if values.min() <= 0:
        return column
    z = z if len(z) > 2 * z.shape[1] else z[:, :1]
    logs = np.log(values)
    # The Jacobian of the scaled logarithm is 1, so the smaller error SS has the larger likelihood.
    responses = np.column_stack([values, logs * np.exp(logs.mean())])
    residuals = responses - z @ np.linalg.lstsq(z, responses, rcond=None)[0]
    linear_ss, log_ss = np.sum(residuals**2, axis=0)
    return replace(column, is_logged=bool(log_ss < linear_ss))
