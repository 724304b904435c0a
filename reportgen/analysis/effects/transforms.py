"""Estimands that are functions of other estimands, with Jacobians by the chain rule."""

from collections.abc import Sequence

import numpy as np

from reportgen.arrays import FloatArray, IntArray
from reportgen.immutable import immutable
from reportgen.inference.estimands import Estimand, Linearization, evaluate_replicates
from reportgen.models.base import FittedModel


@immutable
class LinkOfMeans:
    """The link function of `means`, so that limits stay within the response's range."""

    means: Estimand

    def evaluate(self, model: FittedModel) -> Linearization:
        """Return the transformed means in `model`. A mean of 0 is -inf, and has no gradient."""
        means, link = self.means.evaluate(model), model.scale.link
        with np.errstate(all="ignore"):
            eta = link.forward(means.values)
            jacobian = means.jacobian / link.derivative(eta)[:, None]
        jacobian[~np.isfinite(eta)] = 0
        return Linearization(eta, jacobian, means.is_estimable & ~np.isnan(eta))

    def evaluate_replicates(self, model: FittedModel, coef: FloatArray) -> FloatArray | None:
        """Return the transformed means of `model` at each column of `coef`, if they have them."""
        means = evaluate_replicates(self.means, model, coef)
        return None if means is None else model.scale.link.forward(means)


@immutable
class Differences:
    """The `means` at `level_indices`, minus those at `versus_indices`."""

    means: Estimand
    level_indices: IntArray
    versus_indices: IntArray

    def evaluate(self, model: FittedModel) -> Linearization:
        """Return the differences in `model`. One may be estimable although its means are not."""
        means = self.means.evaluate(model)
        values = means.values[self.level_indices] - means.values[self.versus_indices]
        jacobian = means.jacobian[self.level_indices] - means.jacobian[self.versus_indices]
        is_estimable = np.isfinite(values) & model.linear_map.is_estimable(jacobian)
        return Linearization(values, jacobian, is_estimable)


@immutable
class DifferencesAndLogRatios(Differences):
    """The differences of standardised `means`, followed by the logarithms of their ratios."""

    def evaluate(self, model: FittedModel) -> Linearization:
        """Return the differences and log ratios in `model`, from one evaluation of the means.

        The delta method would give a mean of 0 or 1 no variance, however few rows it rests on. A
        comparison with such a mean therefore has a Jacobian of 0, and so no standard error.
        """
        means = self.means.evaluate(model)
        level, versus = self.level_indices, self.versus_indices
        with np.errstate(all="ignore"):
            logs, log_jacobian = np.log(means.values), means.jacobian / means.values[:, None]
            values = np.concatenate([v[level] - v[versus] for v in (means.values, logs)])
            jacobian = np.vstack([j[level] - j[versus] for j in (means.jacobian, log_jacobian)])
        has_gradient = np.asarray(means.jacobian.any(axis=1))
        jacobian[~np.tile(has_gradient[level] & has_gradient[versus], 2)] = 0
        is_estimable = np.tile(means.is_estimable[level] & means.is_estimable[versus], 2)
        return Linearization(values, jacobian, is_estimable)

    def evaluate_replicates(self, model: FittedModel, coef: FloatArray) -> FloatArray | None:
        """Return the comparisons in `model` at each column of `coef`, if the means have them."""
        if (means := evaluate_replicates(self.means, model, coef)) is None:
            return None
        level, versus = self.level_indices, self.versus_indices
        return np.vstack([v[level] - v[versus] for v in (means, np.log(means))])


def concatenate_linearizations(parts: Sequence[Linearization]) -> Linearization:
    """Return the quantities of `parts`, of which there is at least one, in order."""
    return Linearization(
        np.concatenate([part.values for part in parts]),
        np.vstack([part.jacobian for part in parts]),
        np.concatenate([part.is_estimable for part in parts]),
    )
