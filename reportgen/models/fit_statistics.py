"""Fit statistics from sums of squares, and information criteria."""

import math
from collections.abc import Mapping

from reportgen.immutable import immutable


@immutable
class NullModel:
    """The totals against which a least-squares fit and all its submodels are measured."""

    n: int
    sst: float
    df_total: int
    log_weights: float
    within_ss: float | None = None  # about the absorbed effects

    def compute_fit_statistics(self, sse: float, rank: int) -> Mapping[str, float]:
        """Return S, R² and the information criteria of a model of `rank` with the error SS
        `sse`.
        """
        n, variance = self.n, sse / (self.n - rank)
        parameters = rank + 1  # the error variance counts, as in R
        deviance = n * (math.log(2 * math.pi * sse / n) + 1) - self.log_weights
        within = {} if self.within_ss is None else {"r_squared_within": 1 - sse / self.within_ss}
        return {
            "n": n,
            "s": math.sqrt(variance),
            "r_squared": 1 - sse / self.sst,
            "r_squared_adj": 1 - variance * self.df_total / self.sst,
            **within,
            **compute_information_criteria(deviance, parameters, n),
        }


def compute_information_criteria(deviance: float, parameters: int, n: int) -> dict[str, float]:
    """Return AIC, AICc and BIC for so many `parameters` and `n` rows.

    `deviance` is −2 times the log-likelihood.
    """
    aic, aicc_df = deviance + 2 * parameters, n - parameters - 1
    return {
        "aic": aic,
        "aicc": aic + 2 * parameters * (parameters + 1) / aicc_df if aicc_df > 0 else math.nan,
        "bic": deviance + parameters * math.log(n),
    }
