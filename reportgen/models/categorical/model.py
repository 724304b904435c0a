"""The fit, statistics and tests that the ordinal and multinomial models share."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.errors import ReportError
from reportgen.formatting import format_count, format_list
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.models.added_columns import AugmentedScores, HasAugmentedScores
from reportgen.models.base import Family, FitStatistics
from reportgen.models.capabilities import (
    HasResampleLikelihood,
    HasRestrictedFits,
    HasRowLikelihood,
    HasScoreResiduals,
    HasStatsmodelsResults,
    HasWarnings,
    Scores,
    ShiftDerivatives,
)
from reportgen.models.categorical.base import HasCategoryProbabilities
from reportgen.models.categorical.likelihood import (
    CategoryLikelihood,
    CategoryPoint,
    compute_covariance_root,
    compute_orthogonal_complement,
)
from reportgen.models.categorical.linear_map import CategoryMap
from reportgen.models.categorical.separation import describe_separation
from reportgen.models.fit_statistics import compute_information_criteria
from reportgen.models.glm.warnings import iter_weight_warnings
from reportgen.models.linalg.basis import Basis, prepare_basis
from reportgen.models.options import ModelOptions
from reportgen.models.parameters import ParameterIndex

MAX_PARAMETERS = 2_000
MAX_CELLS = 400_000_000  # rows × parameters
_MAX_REFIT_COST = 30_000_000  # rows × parameters × terms, at which the refits take a few seconds
_PERFECT_LOG_LIKELIHOOD = -1e-6


@immutable
class CategoricalModel(
    HasCategoryProbabilities,
    HasAugmentedScores,
    HasRestrictedFits,
    HasRowLikelihood,
    HasScoreResiduals,
    HasResampleLikelihood,
    HasWarnings,
    HasStatsmodelsResults,
):
    """A maximum-likelihood fit of the probabilities of categories."""

    likelihood: CategoryLikelihood
    optimum: CategoryPoint
    fitted_map: CategoryMap

    map_class: ClassVar[type[CategoryMap]]

    @classmethod
    @abstractmethod
    def build_likelihood(
        cls, design: Design, columns: FloatArray, has_constant: bool, weights: FloatArray
    ) -> CategoryLikelihood:
        """Return the likelihood of `design`, with `weights`, on its orthogonal `columns`.

        If `has_constant`, the first of those is constant.
        """

    @classmethod
    @abstractmethod
    def fit_with_statsmodels(
        cls, likelihood: CategoryLikelihood, start: CategoryPoint, divergent: FloatArray
    ) -> CategoryPoint:
        """Return the maximum of `likelihood` from `start`, fixed along `divergent` directions."""

    @classmethod
    def fit(
        cls,
        family: Family,
        design: Design,
        options: ModelOptions,
        companions: Sequence[Design] = (),
    ) -> Self:
        """Fit `design` as `family` with `options`. `companions` are ignored."""
        _check_size(design)
        basis = _prepare_unweighted_basis(design)
        columns = np.empty((basis.rank, len(design)))
        for rows, block in basis.iter_orthonormal_blocks():
            columns[:, rows] = block * np.sqrt(len(design))
        mean_weight = float(design.prior_weights.mean())
        weights = design.prior_weights / mean_weight
        likelihood = cls.build_likelihood(design, columns, basis.has_constant, weights)
        start = likelihood.maximize(likelihood.evaluate(likelihood.null_params))
        divergent = likelihood.find_divergent_directions(start)
        if start.log_likelihood > _PERFECT_LOG_LIKELIHOOD:
            empty_map = cls.map_class(basis, start.params, divergent, divergent)
            raise _build_complete_separation_error(design, likelihood, empty_map)
        optimum = cls.fit_with_statsmodels(likelihood, start, divergent)
        root = compute_covariance_root(mean_weight * optimum.information, divergent)
        linear_map = cls.map_class(basis, optimum.params, root, divergent)
        return cls(family, design, options, likelihood, optimum, linear_map)

    @property
    def linear_map(self) -> CategoryMap:
        return self.fitted_map

    @cached_property
    def parameter_estimates(self) -> FloatArray:
        linear_map = self.linear_map
        is_missing = linear_map.aliased_mask | linear_map.nonfinite_mask
        return np.where(is_missing, np.nan, linear_map.limiting_estimates)

    @cached_property
    def coef(self) -> FloatArray:
        return self.parameter_estimates[: len(self.design.coefficient_names)]

    @property
    def predictor_coef(self) -> FloatArray:
        coef = self.linear_map.limiting_estimates[: len(self.coef)]
        return coef.reshape(self.design.equation_count, len(coef) // self.design.equation_count)

    @property
    def finite_coef(self) -> FloatArray:
        return self.linear_map.limiting_estimates

    def is_identified(self, rows: FloatArray) -> BoolArray:
        """Return whether each of the design `rows` satisfies the design's linear dependencies."""
        if self.design.formula.implicit_constant:
            rows = np.column_stack([np.ones(len(rows)), rows])
        return self.linear_map.basis.is_estimable(rows)

    @property
    def row_measures(self) -> Mapping[str, FloatArray | Sequence[str]]:
        probabilities, levels = self.fitted_probabilities, self.categories.levels
        labels = np.array(levels, object)
        return {
            "observed": labels[self.category_codes].tolist(),
            "fit": labels[probabilities.argmax(axis=0)].tolist(),
            **{f"probability_{name}": p for name, p in zip(levels, probabilities, strict=True)},
        }

    @cached_property
    def parameters(self) -> ParameterIndex:
        linear_map, count = self.linear_map, len(self.coef)
        aliased = np.flatnonzero(linear_map.aliased_mask[:count]).tolist()
        nonfinite = np.flatnonzero(linear_map.nonfinite_mask[:count]).tolist()
        nonfinite_rank = linear_map.divergent.shape[1]
        return ParameterIndex(
            self.design,
            count - len(aliased) - nonfinite_rank,
            linear_map.basis.has_constant,
            aliased,
            nonfinite_indices=nonfinite,
            nonfinite_rank=nonfinite_rank,
            mixture_terms=linear_map.basis.mixture_terms,
        )

    @property
    def drift_unavailable_reason(self) -> str:
        return f"they need a numeric prediction, and {self.defining_setting} predicts categories"

    @property
    def df_residual(self) -> int:
        return self.n - len(self.optimum.params)

    @cached_property
    def _mean_weight(self) -> float:
        return float(self.design.prior_weights.mean())

    @property
    def log_likelihood(self) -> float:
        return self._mean_weight * self.optimum.log_likelihood

    @cached_property
    def _null_log_likelihood(self) -> float:
        likelihood = self.likelihood
        if self.design.offset is not None or not self.parameters.has_constant:
            all_terms = range(len(self.design.formula.terms))
            (lost,) = self.linear_map.find_param_directions([all_terms])
            start = likelihood.evaluate(likelihood.null_params)
            null_fit = likelihood.maximize(start, compute_orthogonal_complement(lost))
            return self._mean_weight * null_fit.log_likelihood
        totals = likelihood.category_totals
        return self._mean_weight * float(totals @ np.log(totals / totals.sum()))

    @cached_property
    def fit_statistics(self) -> FitStatistics:
        deviance, null_deviance = -2 * self.log_likelihood, -2 * self._null_log_likelihood
        return {
            "n": self.n,
            "log_likelihood": self.log_likelihood,
            "deviance": deviance,
            "null_deviance": null_deviance,
            "r_squared_mcfadden": max(1 - deviance / null_deviance, 0.0),
            **compute_information_criteria(deviance, len(self.optimum.params), self.n),
        }

    @property
    def has_affordable_refits(self) -> bool:
        cost = self.n * len(self.optimum.params) * len(self.design.formula.terms)
        return cost <= _MAX_REFIT_COST or bool(self.parameters.nonfinite_indices)

    def compute_deviance_increase(self, directions: FloatArray) -> float:
        """Refit with the effects held at 0 along `directions`, which belong to some terms."""
        linear_map, likelihood = self.linear_map, self.likelihood
        free = linear_map.root @ compute_orthogonal_complement(directions)
        space = np.linalg.qr(np.hstack([free, linear_map.divergent])).Q
        # The quadratic approximation is the better start, unless the terms' effects are extreme.
        shift = linear_map.root @ directions @ (linear_map.effects @ directions)
        starts = [likelihood.null_params]
        if not linear_map.divergent.size:
            starts.append(self.optimum.params - shift)
        start = max(map(likelihood.evaluate, starts), key=lambda point: point.log_likelihood)
        try:
            restricted = likelihood.maximize(start, space)
        except ReportError:
            return np.nan
        return max(2 * (self.log_likelihood - self._mean_weight * restricted.log_likelihood), 0.0)

    def build_resample_derivatives(self, counts: IntArray) -> ShiftDerivatives:
        """Return the derivatives of the likelihood that has each fitted row `counts` times."""
        weights = self.likelihood.weights * self._mean_weight * counts
        likelihood, root = replace(self.likelihood, weights=weights), self.linear_map.root

        def compute_derivatives(shift: FloatArray) -> tuple[FloatArray, FloatArray]:
            point = likelihood.evaluate(self.optimum.params + root @ shift)
            return point.gradient @ root, root.T @ point.information @ root

        return compute_derivatives

    def compute_scores(self, allow_sparse: bool) -> Scores:
        """Return the scores, which are never sparse whatever `allow_sparse` is."""
        whitening = self._mean_weight * self.linear_map.root.T
        blocks = self.likelihood.iter_scores(self.optimum.params)
        return Scores(((rows, whitening @ block) for rows, block in blocks), np.ones(self.n))

    def compute_augmented_scores(self, columns: FloatArray, row_mask: BoolArray) -> AugmentedScores:
        """Add the transposed `columns`, which have the fitted rows in `row_mask`, on those rows."""
        likelihood, params, indices = self.likelihood.add_columns(
            self.optimum.params, columns, row_mask
        )
        point = likelihood.evaluate(params)

        def project_row_scores(directions: FloatArray) -> FloatArray:
            return np.hstack([directions @ block for _, block in likelihood.iter_scores(params)])

        unit_information = likelihood.compute_unit_information(params)
        return AugmentedScores(
            point.gradient, point.information, indices, unit_information, project_row_scores
        )

    def iter_warnings(self) -> Iterator[tuple[str, str]]:
        """Yield the identifier and text of each warning about the weights or separation."""
        yield from iter_weight_warnings(self)
        if self.parameters.nonfinite_indices:
            yield "separation", describe_separation(self)

    def _check_exportable(self, vcov: FloatArray) -> None:
        """Raise a ReportError unless every parameter is finite, and `vcov` covers them all."""
        if self.linear_map.divergent.size:
            raise ReportError(
                "some categories are ruled out in some rows, and statsmodels cannot hold a "
                "coefficient with no finite estimate. Merge those levels or categories."
            )
        if len(vcov) != len(self.parameter_estimates):
            raise ReportError(
                "this method of inference gives no covariance for the thresholds. Use "
                "`coefficients` and `covariance`."
            )

    def _attach_estimates(self, results: Any, covariance: FloatArray) -> Any:
        """Give statsmodels' `results` this fit's likelihood and the `covariance`."""
        inner = results._results
        inner.normalized_cov_params = inner.cov_params_default = covariance
        inner._cache.update(llf=self.log_likelihood, llnull=self._null_log_likelihood)
        inner.mle_retvals["converged"] = True
        if (cov_type := self.options.cov_type).is_robust:
            inner.cov_type = cov_type.kind
        return results


def _prepare_unweighted_basis(design: Design) -> Basis:
    """Return the basis of one linear predictor of `design`, with any implicit constant."""
    formula = design.formula
    formula = replace(formula, intercept=formula.is_centred, implicit_constant=False)
    plain = replace(design, formula=formula, weights=None, offset=None, categories=None)
    return prepare_basis(plain, is_working=True)


def _check_size(design: Design) -> None:
    assert design.categories is not None
    category_count, parameter_count = len(design.categories.levels), len(design.coefficient_names)
    parameter_count += 0 if design.equations else category_count - 1
    problem = f"{format_count(parameter_count, 'parameter')} for {category_count} categories"
    if parameter_count > MAX_PARAMETERS or len(design) * parameter_count > MAX_CELLS:
        raise ReportError(
            f"{problem} and {len(design):,} rows pass this family's limits of {MAX_PARAMETERS:,} "
            f"parameters and {MAX_CELLS:,} rows × parameters. Use fewer terms, categories or rows."
        )
    if parameter_count >= len(design):
        raise ReportError(
            f"too few rows: {format_count(len(design), 'usable row')} cannot estimate {problem}. "
            "Add rows, merge categories or remove terms. If each row stands for several alike, "
            "give their count as `frequencies`."
        )


def _build_complete_separation_error(
    design: Design, likelihood: CategoryLikelihood, linear_map: CategoryMap
) -> ReportError:
    """Return an error that names a minimal set of terms that predicts every row of `design`."""
    terms, start = design.formula.terms, likelihood.evaluate(likelihood.null_params)
    removed: list[int] = []
    for term in reversed(range(len(terms))):
        (lost,) = linear_map.find_param_directions([[*removed, term]])
        reduced = likelihood.maximize(start, compute_orthogonal_complement(lost))
        if reduced.log_likelihood > _PERFECT_LOG_LIKELIHOOD:
            removed.append(term)
    names = [term.name for i, term in enumerate(terms) if i not in removed] or ["the offset"]
    verb, pronoun = ("together predict", "one of them") if len(names) > 1 else ("predicts", "it")
    return ReportError(
        f"{format_list(names)} {verb} {design.formula.response.name} perfectly in every row "
        f"(complete separation), so no coefficient has a finite estimate. Remove {pronoun}, above "
        "all if it follows from the response, or add rows."
    )
