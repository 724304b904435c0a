"""Posterior draws for the regression of one incomplete column on the others.

The predictors have a standard deviation of about 1, and the first is the constant.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from reportgen.arrays import FloatArray, IntArray

_RIDGE = 1e-6  # in rows, which keeps collinear predictors solvable
_SLOPE_PRIOR_SD, _INTERCEPT_PRIOR_SD = 2.5, 10.0  # which keep a separated logit finite
_MAX_ITERATIONS, _MAX_HALVINGS = 50, 30
_GAIN_TOLERANCE = 0.01  # the squared distance to the mode, in posterior standard deviations
_MAX_GAIN_RATIO = 0.25  # between consecutive steps on one information matrix


def solve_normal_regression(
    gram: FloatArray, predictors: IntArray, target: int
) -> tuple[FloatArray, FloatArray, float]:
    """Regress the column `target` on the columns `predictors`, given their `gram` matrix.

    Return the coefficients, the lower Cholesky factor of their precision, and the error SS.
    """
    root = np.linalg.cholesky(
        gram[np.ix_(predictors, predictors)] + _RIDGE * np.eye(len(predictors))
    )
    effects = blas.dtrsv(root, gram[predictors, target], lower=True)
    error_ss = max(float(gram[target, target] - effects @ effects), 1e-12 * gram[target, target])
    return _solve_transposed(root, effects), root, error_ss


def draw_normal_regression(
    gram: FloatArray, predictors: IntArray, target: int, df: int, rng: np.random.Generator
) -> tuple[FloatArray, float]:
    """Draw with `rng` the coefficients and error SD of `solve_normal_regression`, on `df`."""
    coef, root, error_ss = solve_normal_regression(gram, predictors, target)
    sd = float(np.sqrt(error_ss / rng.chisquare(df)))
    return coef + sd * _solve_transposed(root, rng.standard_normal(len(coef))), sd


def _solve_transposed(root: FloatArray, vector: FloatArray) -> FloatArray:
    return np.asarray(blas.dtrsv(root, vector, lower=True, trans=True))


def _solve_with_root(root: FloatArray, vector: FloatArray) -> FloatArray:
    """Solve the matrix whose lower Cholesky factor is `root` for `vector`."""
    return np.asarray(lapack.dpotrs(root, vector, lower=True)[0])


@dataclass
class CategoryRegression:
    """A logit model in which category k has the logit αₖ + z′B sₖ, for predictors z.

    Column k of `scores` is sₖ. Indicators give the multinomial logit, and one row of numbers gives
    the adjacent-category logit. The parameters are α less its first element, and then B by column.
    """

    scores: FloatArray
    mode: FloatArray | None = None  # of the last posterior, from which the next search starts
    root: FloatArray | None = None  # the lower Cholesky factor of the precision there

    @cached_property
    def _indicators(self) -> FloatArray:
        return np.eye(self.scores.shape[1])[1:]

    def compute_logits(self, parameters: FloatArray, z: FloatArray) -> FloatArray:
        """Return the categories × rows logits at `parameters`. `z` has a row for each predictor."""
        intercept_count = len(self._indicators)
        intercepts, slopes = parameters[:intercept_count], parameters[intercept_count:]
        products = slopes.reshape(len(self.scores), len(z)) @ z
        return np.asarray(np.append(0, intercepts)[:, None] + self.scores.T @ products)

    def draw_parameters(
        self, z: FloatArray, codes: IntArray, rng: np.random.Generator
    ) -> FloatArray:
        """Draw with `rng` from the normal approximation to the posterior, given `z` and `codes`."""
        counts = (len(self._indicators), len(self.scores) * len(z))
        precisions = np.repeat([_INTERCEPT_PRIOR_SD**-2, _SLOPE_PRIOR_SD**-2], counts)
        observed_cells = codes * len(codes) + np.arange(len(codes))

        def evaluate(parameters: FloatArray) -> tuple[float, FloatArray]:
            logits = self.compute_logits(parameters, z)
            logits -= logits.max(axis=0)
            odds = np.exp(logits)
            totals = odds.sum(axis=0)
            log_likelihood = logits.take(observed_cells).sum() - np.log(totals).sum()
            return log_likelihood - precisions @ parameters**2 / 2, odds / totals

        mode = np.zeros(len(precisions)) if self.mode is None else self.mode
        log_posterior, probabilities = evaluate(mode)
        root, gain = self.root, np.inf
        for _ in range(_MAX_ITERATIONS):
            score = self._compute_score(z, codes, probabilities) - precisions * mode
            previous_gain = gain
            if root is not None:
                step = _solve_with_root(root, score)
                gain = step @ score
            # An earlier information matrix serves while it converges quickly, but not for the draw.
            if root is None or not _GAIN_TOLERANCE <= gain < _MAX_GAIN_RATIO * previous_gain:
                information = self._compute_information(z, probabilities) + np.diag(precisions)
                root = np.linalg.cholesky(information)
                step = _solve_with_root(root, score)
                if (gain := step @ score) < _GAIN_TOLERANCE:
                    mode = mode + step
                    break
            for _ in range(_MAX_HALVINGS):
                new_log_posterior, probabilities = evaluate(mode + step)
                if new_log_posterior >= log_posterior:
                    break
                step = step / 2
            mode, log_posterior = mode + step, new_log_posterior
        assert root is not None
        self.mode, self.root = mode, root
        return mode + _solve_transposed(root, rng.standard_normal(len(mode)))

    def _compute_score(
        self, z: FloatArray, codes: IntArray, probabilities: FloatArray
    ) -> FloatArray:
        residuals = -probabilities
        residuals[codes, np.arange(len(codes))] += 1
        return np.append(residuals[1:].sum(axis=1), self.scores @ residuals @ z.T)

    def _compute_information(self, z: FloatArray, probabilities: FloatArray) -> FloatArray:
        """Sum the covariances of the rows' sufficient statistics. Only the lower half is set."""
        first, width = len(self._indicators), len(z)
        information = np.zeros((first + len(self.scores) * width,) * 2)
        others = probabilities[1:]
        information[:first, :first] = np.diag(others.sum(axis=1)) - others @ others.T
        blocks = [
            slice(first + i * width, first + (i + 1) * width) for i in range(len(self.scores))
        ]
        for i, (block, scores) in enumerate(zip(blocks, self.scores, strict=True)):
            deviations = (scores[:, None] - scores @ probabilities) * probabilities
            information[block, :first] = z @ deviations[1:].T
            for other, covariances in zip(blocks, self.scores[: i + 1] @ deviations, strict=False):
                information[block, other] = (z * covariances) @ z.T
        return information
