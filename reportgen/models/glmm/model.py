"""Generalised linear mixed models, fitted by maximum likelihood.

The fit without random effects supplies the starting values, the separated rows, and a basis in
which the coefficients are nearly whitened. Separated rows have a likelihood of 1 in the limit,
whatever their random effects are, so the mixed model is fitted to the others.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray, iter_row_blocks
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.models.base import Engine, Family, FitStatistics
from reportgen.models.capabilities import HasWarnings
from reportgen.models.fit_statistics import compute_information_criteria
from reportgen.models.glm.likelihoods import Likelihood
from reportgen.models.glm.model import GeneralizedLinearModel
from reportgen.models.glm.warnings import iter_glm_warnings
from reportgen.models.glmm.base import HasMarginalLikelihood
from reportgen.models.glmm.conditional import ConditionalLikelihood
from reportgen.models.glmm.estimation import MarginalLikelihood
from reportgen.models.glmm.fitting import (
    build_block,
    build_convergence_error,
    choose_point_count,
    maximize_marginal_likelihood,
    validate_binary_groups,
)
from reportgen.models.glmm.integration import Posterior
from reportgen.models.glmm.marginal_mean import (
    MarginalMean,
    VarianceAwareMap,
    integrate_inverse_link,
)
from reportgen.models.glmm.quadrature import compute_normal_nodes
from reportgen.models.minimization import ConvergenceError, Minimum
from reportgen.models.options import ModelOptions
from reportgen.models.parameters import ParameterIndex
from reportgen.models.random_effects import (
    SINGULAR_TOLERANCE,
    RandomEffects,
    require_several_groups,
)
from reportgen.models.whitened_map import WhitenedMap

_POSTERIOR_POINT_COUNT = 5


@immutable
class GeneralizedMixedModel(HasMarginalLikelihood, HasWarnings):
    """A maximum-likelihood fit. A subclass names the distribution of the rows."""

    fixed_fit: GeneralizedLinearModel  # without the random terms
    marginal: MarginalLikelihood
    minimum: Minimum
    transforms: Sequence[FloatArray]  # from each block's effects to its term's

    rows_class: ClassVar[type[ConditionalLikelihood]]

    @classmethod
    def fit(
        cls,
        family: Family,
        design: Design,
        options: ModelOptions,
        companions: Sequence[Design] = (),
    ) -> Self:
        """Fit `design` as `family` with `options`. `companions` are unused."""
        require_several_groups(design)
        point_count = choose_point_count(design, options.quadrature)
        fixed_fit = GeneralizedLinearModel.fit(family, design.with_random_terms(()), options)
        row_mask, basis = ~fixed_fit.separated_mask, fixed_fit.basis
        if family.response_type.has_trials:
            validate_binary_groups(design, row_mask)
        row_indices = np.flatnonzero(row_mask)
        x = np.empty((basis.rank, len(row_indices)))
        for rows in iter_row_blocks(len(row_indices), design.width):
            x[:, rows] = fixed_fit.compute_row_loadings(row_indices[rows]).T
        blocks, transforms = zip(*(build_block(r, row_mask) for r in design.random), strict=True)
        marginal = MarginalLikelihood(
            cls.rows_class(design.y_per_trial, design.prior_weights).select_rows(row_mask),
            x,
            fixed_fit.solver.offset[row_mask] + basis.shift[-1],
            blocks,
            point_count,
        )
        try:
            marginal, minimum = cls.maximize_likelihood(
                marginal, marginal.build_start(fixed_fit.effects), options.quadrature is None
            )
            if np.linalg.eigvalsh(minimum.covariance[: basis.rank, : basis.rank])[0] <= 1e-12:
                raise ConvergenceError(minimum.point)
        except ConvergenceError:
            raise build_convergence_error([term.text for term in design.formula.random]) from None
        return cls(family, design, options, fixed_fit, marginal, minimum, transforms)

    @classmethod
    def maximize_likelihood(
        cls, marginal: MarginalLikelihood, start: FloatArray, may_add_points: bool
    ) -> tuple[MarginalLikelihood, Minimum]:
        """Maximise `marginal` from `start`, on more quadrature points if `may_add_points`."""
        return maximize_marginal_likelihood(marginal, start, may_add_points)

    @property
    @abstractmethod
    def residual_variance(self) -> float: ...

    @property
    def likelihood(self) -> Likelihood:
        return self.fixed_fit.likelihood

    @property
    def point_count(self) -> int:
        return self.marginal.point_count

    @property
    def separated_mask(self) -> BoolArray:
        return self.fixed_fit.separated_mask

    @cached_property
    def parameters(self) -> ParameterIndex:
        return replace(self.fixed_fit.parameters, design=self.design)

    @cached_property
    def linear_map(self) -> VarianceAwareMap:
        basis, point, covariance = self.fixed_fit.basis, self.minimum.point, self.minimum.covariance
        rank, stop = basis.rank, self.marginal.factor_slices[-1].stop
        whitened = WhitenedMap.from_estimates(basis, point[:rank], covariance[:rank, :rank])
        return VarianceAwareMap.from_map(whitened, covariance[:stop, :stop])

    @cached_property
    def mean_function(self) -> MarginalMean:
        factors, designs = self._factors, self.design.random
        return MarginalMean(
            self.likelihood.link,
            [factor @ factor.T for factor in factors],
            [self._differentiate_covariance(i) for i in range(len(factors))],
            [random.columns if random.term.terms else np.ones((1, 1)) for random in designs],
        )

    def compute_mean_over_groups(self, eta: FloatArray, variances: FloatArray) -> FloatArray:
        """Return the mean response at `eta` plus normal effects of these `variances`."""
        return integrate_inverse_link(self.likelihood.link, eta, variances)

    @cached_property
    def coef(self) -> FloatArray:
        coef = self.fixed_fit.basis.compute_coefficients(self.linear_map.base.slopes)
        coef[self.parameters.nonfinite_indices] = np.nan
        return coef

    @cached_property
    def limiting_coef(self) -> FloatArray:
        fixed_fit, basis = self.fixed_fit, self.fixed_fit.basis
        mixed, fixed = map(
            basis.compute_coefficients, (self.linear_map.base.slopes, fixed_fit.slopes)
        )
        return np.asarray(fixed_fit.limiting_coef + np.nan_to_num(mixed - fixed))

    @cached_property
    def _posterior(self) -> Posterior:
        marginal = self.marginal
        return marginal.laplace.compute_posterior(*marginal.unpack_parameters(self.minimum.point))

    @cached_property
    def random_effects(self) -> list[RandomEffects]:
        return [self._build_random_effects(i) for i in range(len(self.transforms))]

    @cached_property
    def _scaled_factors(self) -> list[FloatArray]:
        """Each block's Cholesky factor, with a negligible SD set to exactly 0."""
        factors = self.marginal.unpack_parameters(self.minimum.point)[2]
        return [
            f * (np.linalg.norm(f, axis=1, keepdims=True) > SINGULAR_TOLERANCE) for f in factors
        ]

    @cached_property
    def _factors(self) -> list[FloatArray]:
        """A root of each term's covariance, which maps spherical effects to the term's."""
        return [t @ f for t, f in zip(self.transforms, self._scaled_factors, strict=True)]

    def _differentiate_covariance(self, index: int) -> FloatArray:
        """Return the derivative of the covariance of term `index` by each of its parameters."""
        rows, columns = np.nonzero(self.marginal.blocks[index].free_mask)
        transform, factor = self.transforms[index], self._factors[index]
        halves = np.einsum("ip,jp->pij", transform[:, rows], factor[:, columns])
        return np.asarray(halves + halves.swapaxes(1, 2))

    def _build_random_effects(self, index: int) -> RandomEffects:
        factor, jacobian = self._factors[index], self._differentiate_covariance(index)
        indices = self.marginal.factor_slices[index]
        weighted = np.tensordot(self.minimum.covariance[indices, indices], jacobian, 1)
        return RandomEffects(
            self.design.random[index],
            factor @ factor.T,
            np.tensordot(jacobian, weighted, (0, 0)),
            self._posterior.modes[index] @ factor.T,
            factor @ self._posterior.covariances[index] @ factor.T,
            bool(np.abs(self._scaled_factors[index].diagonal()).min() < SINGULAR_TOLERANCE),
        )

    def predict_random_part(
        self, loadings: FloatArray, levels: Sequence[IntArray], columns: Sequence[FloatArray]
    ) -> tuple[FloatArray, FloatArray]:
        """Return the random part of new rows' linear predictor, and the variance of the whole.

        `loadings`, `levels` and `columns` are as in the base class. The variance allows for the
        correlation of the modes with each other and with the coefficients (Booth and Hobert, 1998).
        """
        marginal, root = self.marginal, self.linear_map.root
        state = marginal.unpack_parameters(self.minimum.point)
        values, variances, entries = np.zeros(len(loadings)), np.zeros(len(loadings)), []
        for i, (codes, z) in enumerate(zip(levels, columns, strict=True)):
            spherical, is_new = z @ self._factors[i], codes[:, None] < 0
            variances += np.sum(is_new * spherical**2, axis=1)
            entries.append(known := np.where(is_new, 0, spherical))
            values += np.einsum("ij,ij->i", known, self._posterior.modes[i][codes])
            loadings = loadings + np.einsum("ij,ijc->ic", known, self._mode_slopes[i][codes]) @ root
        variances += marginal.laplace.compute_prediction_variances(*state, levels, entries)
        return values, variances + np.einsum("ij,ij->i", loadings, loadings)

    @cached_property
    def _mode_slopes(self) -> list[FloatArray]:
        marginal = self.marginal
        state = marginal.unpack_parameters(self.minimum.point)
        return marginal.laplace.compute_information(*state, marginal.x)[1]

    @cached_property
    def linear_predictor(self) -> FloatArray:
        eta = self.fixed_fit.linear_predictor.copy()
        eta[~self.separated_mask] = self._posterior.eta
        return eta

    @cached_property
    def _conditional_variances(self) -> FloatArray:
        """The variance of each row's linear predictor, given the data and the coefficients."""
        variances = np.zeros(self.n)
        variances[~self.separated_mask] = self._posterior.eta_variances
        return variances

    @cached_property
    def leverage(self) -> FloatArray:
        """The random effects' share, plus the fixed terms' share of the rest, to first order."""
        information = self.likelihood.compute_information(self.linear_predictor)
        random = self.design.prior_weights * information * self._conditional_variances
        return np.asarray(random + (1 - random) * self.fixed_fit.leverage)

    def compute_zero_probabilities(self) -> FloatArray:
        """Return the probability that each row has no event, averaged over its random effects.

        At the modes alone, a group of small counts would seem to have too many zeros.
        """
        zeros, sds = np.zeros(self.n), np.sqrt(self._conditional_variances)
        probabilities = zeros.copy()
        for node, weight in zip(*compute_normal_nodes(_POSTERIOR_POINT_COUNT), strict=True):
            eta = self.linear_predictor + node * sds
            probabilities += weight * self.likelihood.compute_cdf(zeros, self.trials, eta)
        return probabilities

    @cached_property
    def fitted(self) -> FloatArray:
        mean = self.likelihood.link.inverse(self.linear_predictor) * self.trials
        return np.where(self.separated_mask, self.design.y, mean)

    @cached_property
    def residuals(self) -> FloatArray:
        return self.design.y - self.fitted

    @cached_property
    def pearson_residuals(self) -> FloatArray:
        variances = self.likelihood.compute_variance(self.linear_predictor)
        precision = self.design.prior_weights / variances
        return np.asarray(self.residuals / self.trials * np.sqrt(precision))

    @cached_property
    def log_likelihood(self) -> float:
        # The constant that the conditional likelihood omits is the same at any η.
        fixed_fit, row_mask = self.fixed_fit, ~self.separated_mask
        rows = self.rows_class(self.marginal.rows.y, self.marginal.rows.weights)
        kernel = rows.evaluate(fixed_fit.linear_predictor[row_mask])[0].sum()
        return float(fixed_fit.log_likelihood - kernel - self.minimum.value)

    @cached_property
    def fit_statistics(self) -> FitStatistics:
        parameter_count = len(self.minimum.point) + self.parameters.nonfinite_rank
        return {
            "n": self.n,
            "log_likelihood": self.log_likelihood,
            **compute_information_criteria(-2 * self.log_likelihood, parameter_count, self.n),
            **self.compute_variance_shares(),
        }

    def compute_deviance_increase(self, directions: FloatArray) -> float:
        """Refit with the linear map's effects held at 0 along the orthonormal `directions`.

        Return twice the fall in the log-likelihood, or NaN if the refit does not converge.
        """
        linear_map, marginal = self.linear_map, self.marginal
        # A hypothesis about the constant concerns the effects before they were centred.
        centring = linear_map.base.term_effects - linear_map.base.centred_effects
        point = self.minimum.point.copy()
        point[: len(centring)] += centring
        marginal = replace(marginal, offset=marginal.offset - centring @ marginal.x)
        excluded = np.linalg.solve(linear_map.root.T, directions)
        try:
            value = marginal.maximize_restricted(replace(self.minimum, point=point), excluded)
        except ConvergenceError:
            return np.nan
        return max(2 * (value - self.minimum.value), 0.0)

    @property
    def engine(self) -> Engine:
        method = "the Laplace approximation"
        if self.point_count > 1:
            method = f"adaptive Gauss–Hermite quadrature on {self.point_count} points"
        return Engine(
            "reportgen.glmm",
            f"maximum likelihood, as a {self.family.label} mixed model with a "
            f"{self.likelihood.link.name} link",
            f"reportgen integrated over the random effects by {method}. The covariance of the "
            "estimates is from the Hessian of all the parameters.",
        )

    def iter_warnings(self) -> Iterator[tuple[str, str]]:
        """Yield the identifier and text of each warning about the weights or the offset."""
        if self.design.weights is not None:
            yield (
                "weights_as_frequencies",
                "The fit takes each weight as that many copies of its row, in the same groups. "
                "That does not suit sampling weights.",
            )
        warnings = iter_glm_warnings(self.fixed_fit)
        yield from (warning for warning in warnings if warning[0] == "unlogged_exposure")
