"""The capability of a model with random effects, and the statistics that all such models share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from reportgen.arrays import FloatArray, IntArray, iter_row_blocks
from reportgen.config.schema import Estimation
from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.formula.random_design import RandomDesign
from reportgen.immutable import immutable
from reportgen.models.base import FittedModel
from reportgen.models.capabilities import HasConditionalFit

SINGULAR_TOLERANCE = 1e-4
"""A fit is singular when an SD, relative to the residual SD or to 1 under a link, is below this."""


@immutable
class RandomEffects:
    """The estimates for one random term of k effects, on the scale of the linear predictor.

    Attributes:
        covariance: The k × k covariance of a group's effects.
        covariance_vcov: The k × k × k × k asymptotic covariance of the entries of `covariance`.
        modes: The conditional modes, with a row for each group.
        conditional_covariances: For each group, the k × k covariance of its effects given the
            data and the coefficients.
        is_singular: Whether `covariance` has less than full rank, to `SINGULAR_TOLERANCE`.
    """

    design: RandomDesign
    covariance: FloatArray
    covariance_vcov: FloatArray
    modes: FloatArray
    conditional_covariances: FloatArray
    is_singular: bool

    @property
    def sds(self) -> FloatArray:
        return np.asarray(np.sqrt(self.covariance.diagonal()))

    @property
    def correlations(self) -> FloatArray:
        """The correlation matrix; NaN for an effect whose SD is 0."""
        sds = np.where(self.sds > 0, self.sds, np.nan)
        return np.asarray(np.clip(self.covariance / np.outer(sds, sds), -1, 1))

    def compute_row_variances(self, columns: FloatArray) -> FloatArray:
        """Return the variance that this term adds to each row of its `columns`."""
        return np.asarray(np.einsum("ij,ij->i", columns @ self.covariance, columns))


class HasRandomEffects(HasConditionalFit):
    """Has normal random effects. Its `fit_statistics` include "log_likelihood"."""

    description = "random effects"

    @property
    @abstractmethod
    def random_effects(self) -> Sequence[RandomEffects]:
        """The estimates for each term of `design.random`, in that order."""

    @property
    @abstractmethod
    def residual_variance(self) -> float:
        """The observation-level variance on the linear predictor's scale, for the ICC and R²."""

    @property
    def dispersion_variance(self) -> float:
        """The asymptotic variance of `dispersion`; 0 if that is not estimated."""
        return 0.0

    @property
    def label(self) -> str:
        return f"{self.family.label} mixed"

    @property
    def defining_setting(self) -> str:
        return f"one with the random term `{self.design.formula.random[0].text}`"

    @property
    def check_names(self) -> tuple[str, ...]:
        return (*self.family.checks, "random_normality", "group_influence", "group_count")

    @property
    def estimation(self) -> Estimation:
        return "ml"

    @property
    def is_singular(self) -> bool:
        return any(effects.is_singular for effects in self.random_effects)

    @cached_property
    def fixed_predictor(self) -> FloatArray:
        """The linear predictor of each fitted row, without its random effects or offset."""
        design = self.design
        blocks = iter_row_blocks(self.n, design.width)
        return np.concatenate([self.linear_map.evaluate(design.build_matrix(b)) for b in blocks])

    def fit_conditional_model(self) -> FittedModel:
        """Fit the fixed terms alone, with the rows' conditional modes added to the offset."""
        design = self.design
        offset = np.zeros(self.n) if design.offset is None else design.offset.copy()
        for effects in self.random_effects:
            offset += np.einsum(
                "ij,ij->i", effects.design.columns, effects.modes[effects.design.codes]
            )
        conditional = replace(design.with_random_terms(()), offset=offset)
        return self.family.get_model_class("plain").fit(self.family, conditional, self.options)

    def compute_variance_shares(self) -> dict[str, float]:
        """Return the ICC, Nakagawa's R² and whether the fit is singular, under their JSON keys.

        The random variance is Johnson's mean over the rows. The ICC is NaN with random slopes.
        """
        fixed = float(np.var(self.fixed_predictor, ddof=1))
        random = sum(
            float(effects.compute_row_variances(effects.design.columns).mean())
            for effects in self.random_effects
        )
        total = fixed + random + self.residual_variance
        has_slopes = any(term.terms for term in self.design.formula.random)
        return {
            "icc": np.nan if has_slopes else random / (random + self.residual_variance),
            "r_squared_marginal": fixed / total,
            "r_squared_conditional": (fixed + random) / total,
            "singular": self.is_singular,
        }

    def compute_submodel_log_likelihood(self, design: Design) -> float:
        """Return the log-likelihood of `design`, which has fewer random effects or none."""
        family = self.refit_family
        model_class = family.get_model_class("random" if design.formula.random else "plain")
        return model_class.fit(family, design, self.options).fit_statistics["log_likelihood"]

    def predict_random_part(
        self, loadings: FloatArray, levels: Sequence[IntArray], columns: Sequence[FloatArray]
    ) -> tuple[FloatArray, FloatArray]:
        """Return the random part of new rows' linear predictor, and the variance of the whole.

        `loadings` are those of the rows' fixed parts. For each term, `levels` has their groups
        and `columns` its columns. A new group, coded -1, adds 0 and the term's full variance.
        This default treats the errors of the coefficients and of the modes as independent.
        """
        values = np.zeros(len(loadings))
        variances = self.dispersion * np.einsum("ij,ij->i", loadings, loadings)
        for effects, codes, z in zip(self.random_effects, levels, columns, strict=True):
            is_known = codes >= 0
            values += is_known * np.einsum("ij,ij->i", z, effects.modes[codes])
            conditional = np.einsum("ij,ijk,ik->i", z, effects.conditional_covariances[codes], z)
            variances += np.where(is_known, conditional, effects.compute_row_variances(z))
        return values, variances


def require_several_groups(design: Design) -> None:
    """Raise a ReportError if a random term of `design` has one group in the fitted rows."""
    for random in design.random:
        if random.level_count < 2:
            raise ReportError(
                f"every fitted row has the same {random.group_name}, and a variance between "
                f"groups needs at least two. Remove {random.term.text}."
            )
