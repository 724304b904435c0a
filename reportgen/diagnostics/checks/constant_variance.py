"""The constant variance check: the studentised Breusch–Pagan test."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from reportgen.arrays import FloatArray
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import (
    Check,
    Status,
    downgrade_if_handled,
    has_testable_residuals,
)
from reportgen.immutable import immutable
from reportgen.models.glm.base import HasDeviance
from reportgen.models.iv.base import HasInstruments
from reportgen.models.linalg.basis import prepare_basis
from reportgen.models.qr_model import QRModel


@immutable
class ConstantVariance:
    """The Breusch–Pagan test, and whether robust errors already allow for unequal variance."""

    check: Check
    is_handled: bool

    name: ClassVar[str] = "constant_variance"

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Run the check, if the model of `diagnostics` has a basis and estimates its dispersion.

        Deviance residuals replace Pearson's where there are any, since they are far less skewed.
        """
        model = diagnostics.conditional.model
        if isinstance(model, HasInstruments) and has_testable_residuals(model):
            # Only exogenous columns may explain the variance.
            check = _test_breusch_pagan(model.residual_regression, model.pearson_residuals**2)
            return cls(check, model.options.cov_type.is_robust)
        if not (isinstance(model, QRModel) and model.test_df is not None):
            return None
        e = model.deviance_residuals if isinstance(model, HasDeviance) else model.pearson_residuals
        check = _test_breusch_pagan(model, e**2) if has_testable_residuals(model) else Check()
        return cls(check, model.options.cov_type.is_robust)

    @property
    def status(self) -> Status:
        return downgrade_if_handled(self.check.get_status(), self.is_handled)

    def serialize(self) -> dict[str, Any]:
        """Return the test, for the results JSON."""
        return {"breusch_pagan": self.check.serialize()}


CHECK = ConstantVariance


def _test_breusch_pagan(model: QRModel, squared_residuals: FloatArray) -> Check:
    """Compute Koenker's n R² from regressing `squared_residuals` on the columns of `model`.

    The auxiliary regression is always unweighted and has a constant. The effect size is its R²,
    minus the expected value under constant variance.
    """
    design, centred = model.design, squared_residuals - squared_residuals.mean()
    if np.ptp(squared_residuals) <= 1e-9 * squared_residuals.max():
        return Check()
    if design.weights is None and model.basis.has_constant:
        effects = model.basis.project(lambda rows: centred[None, rows])
    else:
        formula = replace(design.formula, intercept=True, absorbed=())
        auxiliary_basis = prepare_basis(
            replace(design, formula=formula, y=centred, weights=None, offset=None)
        )
        effects = auxiliary_basis.coordinates[:, -1]
    explained_ss, df = float(np.sum(effects[1:] ** 2)), len(effects) - 1
    if not df:
        return Check()
    statistic = model.n * explained_ss / float(centred @ centred)
    return Check(statistic, float(special.chdtrc(df, statistic)), (statistic - df) / model.n)
