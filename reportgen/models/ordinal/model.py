"""The proportional-odds model, logit P(Y ≤ j) = θⱼ − x′b, as R's ordinal::clm defines it."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.special import log_expit
from statsmodels.miscmodels.ordinal_model import OrderedModel

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.models.base import Engine
from reportgen.models.capabilities import ParameterDraw, RowLikelihood
from reportgen.models.categorical.base import (
    CumulativeSplits,
    HasCategoryProbabilities,
    HasThresholds,
    ProbabilityDerivatives,
)
from reportgen.models.categorical.engine import AnalyticDerivatives
from reportgen.models.categorical.likelihood import CategoryLikelihood, CategoryPoint
from reportgen.models.categorical.linear_map import CategoryMap
from reportgen.models.categorical.model import CategoricalModel
from reportgen.models.multinomial.family import MULTINOMIAL
from reportgen.models.ordinal.cumulative_splits import fit_cumulative_splits
from reportgen.models.ordinal.likelihood import OrdinalLikelihood

_MAX_EXPONENT = 350.0


class _WeightedOrderedModel(AnalyticDerivatives, OrderedModel):  # type: ignore[misc]
    """statsmodels' model, whose parameters here are the thresholds and not their log gaps."""

    def initialize(self) -> None:
        """Skip the SVD that the base class takes for the rank, which is known to be full."""

    def transform_threshold_params(self, params: FloatArray) -> FloatArray:
        """Return the thresholds in `params`, between −∞ and ∞."""
        return np.concatenate([[-np.inf], params[self.k_vars :], [np.inf]])


class OrdinalMap(CategoryMap):
    """The map of the slopes and then the thresholds. A combination may omit the thresholds."""

    @cached_property
    def aliased_mask(self) -> BoolArray:
        threshold_count = len(self.params) - (self.basis.rank - 1)
        indices = np.arange(1, self.basis.design.width + threshold_count + 1)
        return np.isin(indices, self.basis.aliased_columns)

    @property
    def coefficient_loadings(self) -> FloatArray:
        return self.parameter_loadings[: self.basis.design.width]

    def _split_combinations(self, combinations: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the rows of the basis, and the weights on the thresholds, in `combinations`.

        A reported threshold is the fitted one, which is for centred columns, less the constant.
        """
        width = self.basis.design.width
        on_thresholds = np.zeros((len(combinations), len(self.aliased_mask) - width))
        on_thresholds[:, : combinations.shape[1] - width] = combinations[:, width:]
        return np.column_stack([-on_thresholds.sum(axis=1), combinations[:, :width]]), on_thresholds

    def to_params(self, combinations: FloatArray) -> FloatArray:
        """Convert `combinations` of the reported parameters to combinations of `params`."""
        rows, on_thresholds = self._split_combinations(combinations)
        return np.hstack([self._compute_basis_weights(rows)[:, 1:], on_thresholds])

    def is_identified(self, combinations: FloatArray) -> BoolArray:
        """Return whether each row of `combinations` satisfies the design's linear dependencies."""
        return self.basis.is_estimable(self._split_combinations(combinations)[0])

    def expand_directions(self, directions: FloatArray) -> FloatArray:
        """Convert `directions` of the basis, which omit its constant, to those of `params`."""
        return np.pad(directions[1:], ((0, len(self.params) - len(directions) + 1), (0, 0)))


@immutable
class OrdinalModel(CategoricalModel, HasThresholds):
    """A fit of ordered categories, in which a positive slope favours the higher ones."""

    likelihood: OrdinalLikelihood

    map_class = OrdinalMap

    @classmethod
    def build_likelihood(
        cls, design: Design, columns: FloatArray, has_constant: bool, weights: FloatArray
    ) -> CategoryLikelihood:
        """Return the likelihood of `design` on `columns`. The thresholds replace their constant."""
        codes = design.y.astype(np.intp)
        return OrdinalLikelihood(columns[1:], codes, weights, int(codes.max()) + 1, design.offset)

    @classmethod
    def fit_with_statsmodels(
        cls, likelihood: CategoryLikelihood, start: CategoryPoint, divergent: FloatArray
    ) -> CategoryPoint:
        """Return the maximum of `likelihood` from `start`, fixed along `divergent` directions."""
        exog = likelihood.columns.T if len(likelihood.columns) else None
        model = _WeightedOrderedModel(likelihood.codes, exog, distr="logit", hasconst=False)
        return model.maximize_likelihood(likelihood, start, divergent)

    @property
    def engine(self) -> Engine:
        return Engine(
            "statsmodels.OrderedModel",
            "maximum likelihood, as a proportional-odds (cumulative logit) regression",
            "statsmodels fitted the rows by Newton’s method, on columns made orthonormal by a QR "
            "decomposition, with derivatives and starting values that reportgen computed.",
        )

    @property
    def is_ordered(self) -> bool:
        return True

    @property
    def _thresholds(self) -> FloatArray:
        return self.linear_map.limiting_estimates[self.design.width :]

    def compute_probabilities(self, eta: FloatArray) -> FloatArray:
        """Return the K × m probabilities for the 1 × m linear predictor `eta`."""
        return _difference_categories(_compute_cumulative(self._thresholds, eta[0]), 1)

    def get_design_coef(self, coef: FloatArray) -> FloatArray:
        """Return the slopes in `coef`, which ends with the thresholds."""
        return coef[: self.design.width]

    def build_row_likelihood(self, draw: ParameterDraw) -> RowLikelihood:
        """Return the log probability of each row's category, at the thresholds of `draw`."""
        # A normal draw can reverse the thresholds of a rare category.
        bounds = np.concatenate([[-np.inf], np.sort(draw.coef[self.design.width :]), [np.inf]])
        lower, upper = bounds[self.category_codes], bounds[self.category_codes + 1]
        # The remaining factor, 1 − exp(lower − upper), does not depend on η.
        return lambda rows, eta: log_expit(upper[rows] - eta) + log_expit(eta - lower[rows])

    def differentiate_probabilities(
        self, eta: FloatArray, weights: FloatArray
    ) -> ProbabilityDerivatives:
        """Differentiate the probabilities at `eta`. `weights` sum those by the thresholds."""
        cumulative = _compute_cumulative(self._thresholds, eta[0])
        by_eta = cumulative - 1
        by_eta *= cumulative
        return ProbabilityDerivatives(
            _difference_categories(cumulative, 1),
            _difference_categories(by_eta, 0)[:, None],
            _difference_categories(np.diag(-(by_eta @ weights)), 0),
        )

    def compute_probability_jacobian(self, rows: FloatArray, eta: FloatArray) -> FloatArray:
        """Return the K × m × parameters derivatives for the design `rows`, which give `eta`."""
        cumulative = _compute_cumulative(self._thresholds, eta[0])
        densities = (cumulative * (1 - cumulative))[:, :, None]
        by_thresholds = densities * np.eye(len(densities))[:, None]
        return _difference_categories(np.concatenate([-densities * rows, by_thresholds], 2), 0)

    @property
    def fitted_probabilities(self) -> FloatArray:
        params = self.optimum.params
        eta = self.likelihood.compute_linear_predictor(params, slice(None))
        thresholds = params[len(self.likelihood.columns) :]
        return _difference_categories(_compute_cumulative(thresholds, eta), 1)

    def compute_score_residuals(self) -> FloatArray:
        """Return one series: each row's probability of a lower category less that of a higher."""
        return self.likelihood.compute_residuals(self.optimum.params)[None]

    def fit_cumulative_splits(
        self, has_sampling_weights: bool, cluster_codes: IntArray | None
    ) -> CumulativeSplits | None:
        """Fit separate slopes at each threshold; return None if too few have enough rows.

        The covariance is a sandwich if `has_sampling_weights`, or if there are `cluster_codes`.
        """
        weight_scale = None if has_sampling_weights else self._mean_weight
        params = self.optimum.params
        if self.linear_map.divergent.size:  # the information at those values is singular
            params = self.likelihood.null_params
        return fit_cumulative_splits(self.likelihood, params, weight_scale, cluster_codes)

    def fit_unordered_model(self) -> HasCategoryProbabilities:
        """Fit the multinomial model of the same design, or raise a ReportError."""
        design = MULTINOMIAL.response_type.prepare_design(self.design)
        model = MULTINOMIAL.get_model_class("plain").fit(MULTINOMIAL, design, self.options)
        assert isinstance(model, HasCategoryProbabilities)
        return model

    def to_statsmodels(self, vcov: FloatArray, test_df: float | None) -> Any:
        """Return OrderedModel results with the covariance `vcov`, whose tests are z tests.

        Its thresholds are the first one and then the logarithms of the gaps.
        """
        self._check_exportable(vcov)
        design, is_kept = self.design, np.isfinite(self.parameter_estimates)
        index = pd.Index(design.sample.row_numbers, name="row")
        x = pd.DataFrame(design.build_matrix(slice(0, self.n)), index, design.coefficient_names)
        x = x.loc[:, np.isfinite(self.coef)]
        levels = pd.Index(self.categories.levels)
        y = pd.Series(
            pd.Categorical.from_codes(self.category_codes, levels, ordered=True),
            index,
            name=design.formula.response.name,
        )
        gaps = np.diff(self._thresholds)
        params = np.concatenate([self.coef[np.isfinite(self.coef)], self._thresholds[:1]])
        identity = np.eye(len(self._thresholds))
        by_thresholds = np.vstack([identity[0], np.diff(identity, axis=0) / gaps[:, None]])
        jacobian = linalg.block_diag(np.eye(x.shape[1]), by_thresholds)
        model = OrderedModel(y, x if x.shape[1] else None, design.offset, distr="logit")
        with warnings.catch_warnings(action="ignore"):  # no iteration is requested
            results = model.fit(
                np.append(params, np.log(gaps)), "bfgs", maxiter=0, disp=False, skip_hessian=True
            )
        covariance = jacobian @ vcov[np.ix_(is_kept, is_kept)] @ jacobian.T
        return self._attach_estimates(results, covariance)


def _compute_cumulative(thresholds: FloatArray, eta: FloatArray) -> FloatArray:
    """Return P(Y ≤ j) for each of `thresholds` and each element of `eta`."""
    if np.ptp(thresholds) < _MAX_EXPONENT:  # so one exponential serves every threshold
        odds = np.exp(np.minimum(eta - thresholds[0], 2 * _MAX_EXPONENT))
        denominators = np.exp(thresholds[0] - thresholds)[:, None] * odds
    else:
        denominators = np.exp(np.minimum(eta - thresholds[:, None], 2 * _MAX_EXPONENT))
    denominators += 1
    return np.asarray(np.divide(1, denominators, out=denominators))


def _difference_categories(cumulative: FloatArray, total: float) -> FloatArray:
    """Return each category's part of `cumulative`, whose omitted last entry is `total`."""
    parts = np.empty((len(cumulative) + 1, *cumulative.shape[1:]))
    parts[0] = cumulative[0]
    np.subtract(total, cumulative[-1:], out=parts[-1:])
    np.subtract(cumulative[1:], cumulative[:-1], out=parts[1:-1])
    return parts
