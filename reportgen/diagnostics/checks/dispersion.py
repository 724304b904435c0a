"""The dispersion check: whether the counts have the variance that the model's family implies."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import Check, Status, downgrade_if_handled
from reportgen.immutable import immutable
from reportgen.models.glm.base import HasDeviance, HasDistribution

# Beyond these ratios the standard errors are about 10% too small, or 20% too large.
_MAX_DISPERSION, _MIN_DISPERSION = 1.2, 0.7


@immutable
class Dispersion:
    """The test of Pearson's χ² / df against 1."""

    check: Check
    has_fitted_dispersion: bool  # as a negative binomial θ is
    is_handled: bool

    name: ClassVar[str] = "dispersion"

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Run the check, if the model of `diagnostics` is of counts, or of several trials."""
        model = diagnostics.model
        if not (isinstance(model, HasDistribution) and model.is_discrete) or model.is_binary:
            return None
        is_robust = model.options.cov_type.is_robust
        return cls(_test_dispersion(model), "theta" in model.fit_statistics, is_robust)

    @property
    def _unhandled_status(self) -> Status:
        ratio = self.check.effect_size
        if self.has_fitted_dispersion:  # then χ² has no known distribution
            is_significant = self.check.get_status(is_large=True) == "concern"
            return "concern" if ratio > 2 and is_significant else "ok"
        return self.check.get_status(not _MIN_DISPERSION < ratio < _MAX_DISPERSION)

    @property
    def is_overdispersed(self) -> bool:
        return self._unhandled_status == "concern" and self.check.effect_size > 1

    @property
    def status(self) -> Status:
        return downgrade_if_handled(self._unhandled_status, self.is_handled)

    def serialize(self) -> dict[str, Any]:
        """Return the test, for the results JSON."""
        return {"dispersion": self.check.serialize()}


CHECK = Dispersion


def _test_dispersion(model: HasDistribution) -> Check:
    """Test the dispersion of `model`. The statistic and effect size are Pearson's χ² / df.

    Weights are ignored, since they do not describe a count's variance. χ² rejects too often with
    small counts, and Dean's score test with few rows, so the p-value is the larger of the two.
    Underdispersion is tested by χ² alone, and not with random effects, which imitate it.
    """
    used = ~model.separated_mask
    leverage = np.nan_to_num(model.leverage[used], nan=1 - model.df_residual / model.n)
    if (df := round(float(np.sum(1 - leverage)), 6)) < 2:
        return Check()
    eta, likelihood = model.linear_predictor[used], model.likelihood
    trials = np.broadcast_to(model.trials, model.n)[used]
    variances, e = trials * likelihood.compute_variance(eta), model.residuals[used]
    pearson = float(np.sum(e**2 / variances))
    if pearson < df:
        p = 1.0 if model.design.formula.random else min(1.0, 2 * float(special.chdtr(df, pearson)))
        return Check(pearson / df, p, pearson / df)
    second_derivative = likelihood.link.second_derivative(eta)
    derivative_ratio = second_derivative / likelihood.link.derivative(eta)
    score = np.sum(e**2 - derivative_ratio * e - variances * (1 - leverage))
    pair_fraction = 1 if model.design.trials is None else 1 - 1 / trials
    z = score / np.sqrt(max(2 * np.sum(pair_fraction * variances**2), 1e-300))
    p = 2 * max(special.chdtrc(df, pearson), special.ndtr(-z))
    return Check(pearson / df, min(1.0, float(p)), pearson / df)


def get_overdispersion(diagnostics: Diagnostics) -> float:
    """Return the dispersion of the model of `diagnostics` if it exceeds 1, and otherwise 1."""
    dispersion = diagnostics.find(Dispersion)
    return float(np.fmax(1, dispersion.check.effect_size)) if dispersion else 1.0


def compute_residual_variance(diagnostics: Diagnostics) -> float:
    """Return the factor by which weights and overdispersion inflate a squared Pearson residual.

    It is 1 unless the model of `diagnostics` has a deviance and no estimated dispersion.
    """
    if not (isinstance(model := diagnostics.model, HasDeviance) and model.is_discrete):
        return 1.0
    return compute_mean_weight(model) * get_overdispersion(diagnostics)


def compute_mean_weight(model: HasDeviance) -> float:
    """Return Σw² / Σw, the variance that the weights of `model` give a Pearson residual."""
    weights = model.design.weights
    return 1.0 if weights is None else float(weights @ weights / weights.sum())
