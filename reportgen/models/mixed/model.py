"""The fitted linear mixed model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from reportgen.arrays import FloatArray, IntArray
from reportgen.config.schema import Estimation
from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.models.base import Engine, Family, FitStatistics
from reportgen.models.capabilities import HasErrorVariance, HasResiduals, HasVarianceParameters
from reportgen.models.fit_statistics import compute_information_criteria
from reportgen.models.linalg.basis import Basis, prepare_basis
from reportgen.models.linear.model import EXACT_TOLERANCE
from reportgen.models.minimization import ConvergenceError, Minimum
from reportgen.models.mixed.cross_products import compute_cross_products
from reportgen.models.mixed.estimation import Criterion, Profile
from reportgen.models.mixed.groupings import Grouping, TermSlot, order_groupings
from reportgen.models.mixed.identification import check_fixed_overlap, check_grouping
from reportgen.models.mixed.prediction_variance import compute_prediction_variances
from reportgen.models.options import ModelOptions
from reportgen.models.parameters import ParameterIndex
from reportgen.models.qr_model import build_parameter_index
from reportgen.models.random_effects import (
    SINGULAR_TOLERANCE,
    HasRandomEffects,
    RandomEffects,
    require_several_groups,
)
from reportgen.models.whitened_map import WhitenedMap

_DIFFERENCE_STEP = 1e-4  # in rough standard errors
_ZERO_TOLERANCE = 1e-6  # a parameter below this differs from 0 only by the optimiser's error


@immutable
class LeastSquaresStart:
    """The least-squares fit in `basis`, with its weighted residuals divided by their `scale`."""

    basis: Basis
    effects: FloatArray
    residuals: FloatArray
    scale: float

    @classmethod
    def from_design(cls, design: Design) -> Self:
        """Fit the fixed terms of `design`. Raise a ReportError if they fit exactly."""
        basis = prepare_basis(design)
        effects, residuals = basis.coordinates[:, -1], basis.compute_response()
        for rows, block in basis.multiply_directions(effects[:, None]):
            residuals[rows] -= block[0]
        if (norm := float(np.linalg.norm(residuals))) <= EXACT_TOLERANCE * basis.triangle.norms[-1]:
            raise ReportError(
                "the fixed terms fit the response exactly, so there is no variance to estimate. "
                "Remove the random terms, and check that no predictor is derived from the response."
            )
        scale = norm / len(design) ** 0.5
        return cls(basis, effects, residuals / scale, scale)

    def fit_random_terms(self, design: Design, is_restricted: bool) -> tuple[Criterion, Minimum]:
        """Return the criterion of the random terms of `design` and its minimum.

        The criterion is REML if `is_restricted`, and otherwise ML.
        """
        nested, crossed = order_groupings(design)
        for grouping in (*nested, *crossed):
            check_grouping(design, grouping)
        check_fixed_overlap(self.basis, design)
        products = compute_cross_products(self.basis, self.residuals, nested, crossed)
        criterion = Criterion(products, is_restricted)
        return criterion, _minimize_criterion(criterion)


def _minimize_criterion(criterion: Criterion) -> Minimum:
    try:
        return criterion.minimize()
    except ConvergenceError:
        raise ReportError(
            "the mixed model did not converge. That happens when the response hardly varies "
            "within the groups, or when there are too few groups for the random slopes. Use "
            "one row for each group, or fewer random effects."
        ) from None


@immutable
class LinearMixedModel(HasRandomEffects, HasVarianceParameters, HasResiduals, HasErrorVariance):
    """A linear model with normal random effects, fitted by REML or maximum likelihood."""

    start: LeastSquaresStart
    criterion: Criterion
    minimum: Minimum

    @classmethod
    def fit(
        cls,
        family: Family,
        design: Design,
        options: ModelOptions,
        companions: Sequence[Design] = (),
    ) -> Self:
        """Fit `design` as `family` with `options`. `companions` are ignored."""
        require_several_groups(design)
        start = LeastSquaresStart.from_design(design)
        criterion, minimum = start.fit_random_terms(design, options.estimation != "ml")
        return cls(family, design, options, start, criterion, minimum)

    @cached_property
    def _theta(self) -> FloatArray:
        return np.where(np.abs(self.minimum.point) < _ZERO_TOLERANCE, 0, self.minimum.point)

    @cached_property
    def _profile(self) -> Profile:
        return self.criterion.compute_profile(self._theta)

    @cached_property
    def linear_map(self) -> WhitenedMap:
        start, profile = self.start, self._profile
        effects = start.effects + start.scale * profile.correction
        return WhitenedMap.from_estimates(start.basis, effects, profile.covariance)

    @cached_property
    def coef(self) -> FloatArray:
        return self.start.basis.compute_coefficients(self.linear_map.base.slopes)

    @cached_property
    def parameters(self) -> ParameterIndex:
        return build_parameter_index(self.design, self.start.basis)

    @property
    def engine(self) -> Engine:
        restricted = "restricted maximum likelihood (REML)"
        return Engine(
            "reportgen.mixed",
            restricted if self.is_restricted else "maximum likelihood",
            "reportgen’s own engine maximised the profiled likelihood, and confirmed convergence "
            "by the Newton decrement.",
        )

    @property
    def estimation(self) -> Estimation:
        return "reml" if self.is_restricted else "ml"

    @property
    def is_restricted(self) -> bool:
        return self.criterion.is_restricted

    @property
    def dispersion(self) -> float:
        return self._profile.variance * self.start.scale**2

    @property
    def dispersion_variance(self) -> float:
        gradient = self._parameter_derivatives[-1]
        return float(gradient @ self.variance_parameter_covariance @ gradient)

    @property
    def residual_variance(self) -> float:
        weights = self.design.weights
        return self.dispersion * (1.0 if weights is None else float(np.mean(1 / weights)))

    @property
    def test_df(self) -> int:
        return self.df_residual

    @cached_property
    def fit_statistics(self) -> FitStatistics:
        log_likelihood = self._to_log_likelihood(self._profile.deviance)
        parameter_count = self.parameters.rank + len(self._theta) + 1
        return {
            "n": self.n,
            "s": self.dispersion**0.5,
            "log_likelihood": log_likelihood,
            **compute_information_criteria(-2 * log_likelihood, parameter_count, self.n),
            **self.compute_variance_shares(),
        }

    @cached_property
    def comparable_statistics(self) -> FitStatistics:
        if not self.is_restricted:
            return self.fit_statistics
        criterion = replace(self.criterion, is_restricted=False)
        refit = replace(self, criterion=criterion, minimum=_minimize_criterion(criterion))
        keys = ("log_likelihood", "aic", "aicc", "bic")
        return {**self.fit_statistics, **{key: refit.fit_statistics[key] for key in keys}}

    def _to_log_likelihood(self, deviance: float) -> float:
        """Convert the criterion's `deviance` to the units of the response and the raw columns."""
        basis, weights = self.start.basis, self.design.weights
        deviance += 2 * self.criterion.df * np.log(self.start.scale)
        if weights is not None:
            deviance -= np.log(weights).sum()
        if self.is_restricted:
            deviance -= 2 * np.linalg.slogdet(basis.loadings[np.isfinite(self.coef)]).logabsdet
        return float(-deviance / 2)

    def compute_submodel_log_likelihood(self, design: Design) -> float:
        """Return the log-likelihood of `design`, which has fewer random effects or none."""
        if design.formula.random:
            deviance = 2 * self.start.fit_random_terms(design, self.is_restricted)[1].value
        else:
            deviance = self.criterion.compute_profile(np.zeros_like(self._theta)).deviance
        return self._to_log_likelihood(deviance)

    @cached_property
    def _parameter_derivatives(self) -> list[FloatArray]:
        """The derivatives of `_compute_covariances` by θ and by log σ², along the first axis.

        σ² is at its estimate for each θ, which makes the last parameter independent of the others.
        """
        differences = []
        for step in _DIFFERENCE_STEP * self.criterion.build_scaling(self._theta):
            above, below = (
                self._compute_covariances(self.criterion.compute_profile(theta))
                for theta in (self._theta + step, self._theta - step)
            )
            differences.append(
                [(a - b) / (2 * step.sum()) for a, b in zip(above, below, strict=True)]
            )
        differences.append(self._compute_covariances(self._profile))
        return [np.array(parts) for parts in zip(*differences, strict=True)]

    def _compute_covariances(self, profile: Profile) -> list[FloatArray]:
        """Return the covariance of the basis effects, that of each grouping's effects, and σ²."""
        matrices = [profile.covariance, *(f @ f.T for f in profile.factors), np.array(1.0)]
        return [profile.variance * self.start.scale**2 * matrix for matrix in matrices]

    @cached_property
    def covariance_derivatives(self) -> FloatArray:
        inverse = np.linalg.inv(self.linear_map.root)
        return np.asarray(inverse @ self._parameter_derivatives[0] @ inverse.T)

    @cached_property
    def variance_parameter_covariance(self) -> FloatArray:
        covariance = np.pad(self.minimum.covariance, (0, 1))
        covariance[-1, -1] = 2 / self.criterion.df
        return covariance

    @cached_property
    def _modes(self) -> list[FloatArray]:
        combination = self.start.scale * self._profile.residual_combination
        return self._profile.elimination.solve_modes(combination)

    def _iter_slots(self) -> Iterator[tuple[int, Grouping, TermSlot]]:
        """Yield each random term's grouping index, grouping and slot, in formula order."""
        groupings = enumerate(self.criterion.products.groupings)
        slots = [(i, grouping, slot) for i, grouping in groupings for slot in grouping.slots]
        yield from sorted(slots, key=lambda item: item[2].index)

    @cached_property
    def random_effects(self) -> list[RandomEffects]:
        profile, estimates = self._profile, []
        seed = np.zeros_like(profile.elimination.remainder)
        conditional = profile.elimination.differentiate(seed).by_inner_products
        for i, _, slot in self._iter_slots():
            effects, transform = slot.effects, slot.transform
            factor = profile.factors[i][effects, effects]
            is_zero = np.linalg.norm(factor, axis=1, keepdims=True) < SINGULAR_TOLERANCE
            root = transform @ np.where(is_zero, 0, factor)
            blocks = conditional[i][slot.groups, effects, effects]
            estimates.append(
                RandomEffects(
                    self.design.random[slot.index],
                    self.dispersion * root @ root.T,
                    self._compute_covariance_vcov(i, slot),
                    self._modes[i][slot.groups, effects] @ transform.T,
                    self.dispersion * transform @ blocks @ transform.T,
                    bool(np.linalg.svd(factor, compute_uv=False)[-1] < SINGULAR_TOLERANCE),
                )
            )
        return estimates

    def _compute_covariance_vcov(self, grouping_index: int, slot: TermSlot) -> FloatArray:
        derivatives = self._parameter_derivatives[1 + grouping_index][:, slot.effects, slot.effects]
        derivatives = slot.transform @ derivatives @ slot.transform.T
        weighted = np.tensordot(self.variance_parameter_covariance, derivatives, 1)
        return np.tensordot(derivatives, weighted, (0, 0))

    @cached_property
    def pearson_residuals(self) -> FloatArray:
        start = self.start
        residuals = start.residuals.copy()
        for rows, block in start.basis.multiply_directions(self._profile.correction[:, None]):
            residuals[rows] -= block[0]
        residuals *= start.scale
        for grouping, modes in zip(self.criterion.products.groupings, self._modes, strict=True):
            residuals -= np.einsum("in,ni->n", grouping.columns, modes[grouping.codes])
        return residuals

    @cached_property
    def residuals(self) -> FloatArray:
        weights = self.design.weights
        return self.pearson_residuals if weights is None else self.pearson_residuals / weights**0.5

    def predict_random_part(
        self, loadings: FloatArray, levels: Sequence[IntArray], columns: Sequence[FloatArray]
    ) -> tuple[FloatArray, FloatArray]:
        """Return the random part of new rows' predictions, and the exact variance of the whole.

        `loadings`, `levels` and `columns` are as in the base class.
        """
        values = super().predict_random_part(loadings, levels, columns)[0]
        groupings, variances = self.criterion.products.groupings, np.zeros(len(loadings))
        codes: list[IntArray] = [np.full(len(loadings), -1) for _ in groupings]
        standardized = [np.zeros((len(loadings), grouping.width)) for grouping in groupings]
        for i, _, slot in self._iter_slots():
            is_known, z = levels[slot.index] >= 0, columns[slot.index]
            variances += ~is_known * self.random_effects[slot.index].compute_row_variances(z)
            codes[i] = np.where(is_known, slot.groups[levels[slot.index]], codes[i])
            standardized[i][:, slot.effects] = is_known[:, None] * z @ slot.transform
        fixed = np.linalg.solve(self.linear_map.root.T, loadings.T).T
        relative = compute_prediction_variances(self._profile, fixed, codes, standardized)
        return values, variances + self.dispersion * relative
