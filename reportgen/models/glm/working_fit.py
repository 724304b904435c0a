"""What every generalised linear fit derives from its linear predictor and its two bases.

At its maximum such a model is weighted least squares, so a basis at the final working weights gives
its coefficients, covariance and leverage.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from reportgen.arrays import BoolArray, FloatArray
from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.models.base import FitStatistics
from reportgen.models.capabilities import HasWarnings, Scores
from reportgen.models.fit_statistics import compute_information_criteria
from reportgen.models.glm.base import HasDeviance
from reportgen.models.glm.links import MAX_ETA
from reportgen.models.glm.warnings import iter_glm_warnings
from reportgen.models.linalg.basis import Basis
from reportgen.models.options import ModelOptions
from reportgen.models.parameters import ParameterIndex

MAX_CELLS = 400_000_000  # the columns are held in memory
_EXACT_TOLERANCE = 1e-9  # of a residual, relative to the largest response


@immutable
class WorkingFit(HasDeviance, HasWarnings):
    """A maximum of a likelihood, whose `basis` has the final working weights."""

    unweighted_basis: Basis  # of every row
    eta: FloatArray  # finite even in a separated row
    separated_rows: BoolArray

    def iter_warnings(self) -> Iterator[tuple[str, str]]:
        """Yield the identifier and text of each warning about the weights, offset or fit."""
        return iter_glm_warnings(self)

    @property
    def estimator_name(self) -> str:
        """The words that complete "The model was fitted by"."""
        prefix = "" if self.has_exact_distribution else "pseudo-"
        return (
            f"{prefix}maximum likelihood, as a {self.family.label} regression with a "
            f"{self.likelihood.link.name} link"
        )

    @property
    def span_basis(self) -> Basis:
        return self.unweighted_basis

    @cached_property
    def parameters(self) -> ParameterIndex:
        unweighted = self.unweighted_basis
        nonfinite_indices = set()
        if lost_columns := sorted(
            set(self.basis.aliased_columns) - set(unweighted.aliased_columns)
        ):
            identity = np.eye(len(unweighted.coefficient_columns))
            is_finite = self.basis.is_estimable(identity, lost_columns)
            nonfinite_indices = set(np.flatnonzero(~is_finite).tolist())
        return ParameterIndex(
            self.design,
            self.basis.rank,
            self.basis.has_constant,
            unweighted.aliased_indices,
            nonfinite_indices=sorted(nonfinite_indices - set(unweighted.aliased_indices)),
            nonfinite_rank=unweighted.rank - self.basis.rank,
            mixture_terms=self.basis.mixture_terms,
        )

    @property
    def separated_mask(self) -> BoolArray:
        return self.separated_rows

    @cached_property
    def coef(self) -> FloatArray:
        coef = self.basis.compute_coefficients(self.slopes)
        coef[self.parameters.nonfinite_indices] = np.nan
        return coef

    def compute_scores(self, allow_sparse: bool) -> Scores:
        """Return the scores, with a large factor's dummies kept sparse if `allow_sparse`."""
        if (
            not self.df_residual
            or np.abs(self.residuals).max() < _EXACT_TOLERANCE * self.design.y.max()
        ):
            raise ReportError(
                "the model fits every row exactly, which leaves no residuals for robust errors to "
                "rest on. Set `standard_errors: classical`, and give any counts of rows as "
                "`frequencies`.",
                key=("standard_errors",),
            )
        return super().compute_scores(allow_sparse)

    @cached_property
    def linear_predictor(self) -> FloatArray:
        limits = np.where(self.design.y > 0, MAX_ETA, -MAX_ETA)
        return np.where(self.separated_mask, limits, self.eta)

    @cached_property
    def mean(self) -> FloatArray:
        mean = self.likelihood.link.inverse(self.eta)
        return np.where(self.separated_mask, self.design.y_per_trial, mean)

    @cached_property
    def fitted(self) -> FloatArray:
        return self.mean * self.trials

    @cached_property
    def residuals(self) -> FloatArray:
        return self.design.y - self.fitted

    @cached_property
    def pearson_residuals(self) -> FloatArray:
        precision = self.design.prior_weights / self.likelihood.compute_variance(self.eta)
        return (self.design.y_per_trial - self.mean) * np.sqrt(precision)

    @cached_property
    def pearson_dispersion(self) -> float:
        """Pearson's χ² over the residual df."""
        return float(self.pearson_residuals @ self.pearson_residuals) / (self.df_residual or np.nan)

    @cached_property
    def dispersion(self) -> float:
        if self.is_discrete:
            return 1.0
        is_exact = np.abs(self.residuals).max() <= _EXACT_TOLERANCE * self.design.y.max()
        return np.nan if is_exact else self.pearson_dispersion

    @cached_property
    def deviance_residuals(self) -> FloatArray:
        deviances = self.likelihood.compute_deviances(self.design.y_per_trial, self.eta)
        return np.asarray(np.sign(self.residuals) * np.sqrt(self.design.prior_weights * deviances))

    @cached_property
    def log_likelihood(self) -> float:
        design = self.design
        terms = self.likelihood.compute_log_probability(
            design.y, self.trials, self.linear_predictor
        )
        return float(terms.sum() if design.weights is None else terms @ design.weights)

    @property
    def parameter_count(self) -> int:
        """The number of parameters that AIC and BIC count."""
        return self.n - self.df_residual

    @cached_property
    def fit_statistics(self) -> FitStatistics:
        deviance = self.deviance if self.df_residual else 0.0
        _, null_deviance = self.fit_submodel(self.unweighted_basis.constant_columns)
        deviance_explained = 1 - deviance / (null_deviance or np.nan)
        statistics = {"n": self.n, "deviance": deviance, "null_deviance": null_deviance}
        if self.has_exact_distribution:  # otherwise the likelihood depends on the response's unit
            criteria = compute_information_criteria(
                -2 * self.log_likelihood, self.parameter_count, self.n
            )
            statistics = (
                {"n": self.n, "log_likelihood": self.log_likelihood} | statistics | criteria
            )
        if self.is_binary:
            y, weights = self.design.y, self.design.weights
            event_rate = float(np.average(y, weights=weights))
            return statistics | {
                "r_squared_mcfadden": deviance_explained,
                "auc": self.roc.area,
                "brier": float(np.average(self.residuals**2, weights=weights)),
                "null_brier": event_rate * (1 - event_rate),
            }
        return (
            statistics
            | {
                "deviance_explained": deviance_explained,
                "mean_absolute_error": float(
                    np.average(np.abs(self.residuals), weights=self.design.sampling_weights)
                ),
            }
            | ({"dispersion": self.pearson_dispersion} if self.has_exact_distribution else {})
        )


def check_cell_count(design: Design) -> None:
    """Raise a ReportError if the columns of `design` are too large to hold in memory."""
    if len(design) * design.width > MAX_CELLS:
        raise ReportError(
            f"{len(design):,} rows by {design.width:,} model columns passes this family's "
            f"limit of {MAX_CELLS:,} cells. Use fewer terms, or fewer rows with `where`."
        )


def list_companions(
    design: Design, options: ModelOptions, companions: Sequence[Design]
) -> Sequence[Design]:
    """Return `companions`, after the sum-coded `design` if `options` ask for Type III tests."""
    if options.adjusted_ss == "III" and design.has_factor_interaction:
        return [design.to_sum_coding(), *companions]
    return companions
