"""Tables of estimates, and joint tests. Tails are computed directly, to keep the digits of p."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, Self

import numpy as np
from scipy import special

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.immutable import immutable


@immutable
class JointTest:
    """An F test, or a χ² test when `df_error` is None."""

    df: int
    df_error: float | None
    statistic: float = np.nan
    deviance_increase: float = np.nan  # the rise in the error SS or deviance under the hypothesis
    bootstrap_p_value: float | None = None  # if set, the statistic does not decide the test

    @classmethod
    def from_wald(
        cls, df: int, df_error: float | None, wald: float, deviance_increase: float = np.nan
    ) -> Self:
        """Refer the statistic `wald` on `df` to F with `df_error`, or to χ² if that is None.

        `deviance_increase` is stored as it is.
        """
        statistic = wald / df if df_error is not None and df else wald
        return cls(df, df_error, statistic, deviance_increase)

    @property
    def p_value(self) -> float:
        if not self.df:
            return np.nan
        if self.bootstrap_p_value is not None and not np.isnan(self.statistic):
            return self.bootstrap_p_value
        if self.df_error is None:
            return float(special.chdtrc(self.df, self.statistic))
        return float(special.fdtrc(self.df, self.df_error, self.statistic))

    @property
    def statistic_key(self) -> str:
        return "chi_square" if self.df_error is None else "f_value"


@immutable
class EstimateTable:
    """Estimates, each with its own standard error, df, confidence limits and p-value.

    An inestimable row is NaN, and `df` is infinite for a z test. The limits need not be symmetric.
    """

    estimate: FloatArray
    std_error: FloatArray
    df: FloatArray
    ci_low: FloatArray
    ci_high: FloatArray
    p_value: FloatArray
    statistic_symbol: Literal["t", "z"]
    # Set for a stepwise test, which can reject where the interval includes 0.
    stepwise_alpha: float | None = None

    @classmethod
    def from_std_errors(
        cls,
        estimate: FloatArray,
        std_error: FloatArray,
        df: FloatArray | float | None,
        alpha: float,
    ) -> Self:
        """Return Wald limits at level `alpha`, and p-values, for `estimate` and its `std_error`.

        They use the t distribution on `df`, or the normal distribution if that is None.
        """
        margin = compute_critical_value(alpha, df) * std_error
        return cls(
            estimate,
            std_error,
            np.broadcast_to(np.asarray(np.inf if df is None else df, float), len(estimate)),
            estimate - margin,
            estimate + margin,
            compute_p_value(estimate / std_error, df),
            "z" if df is None else "t",
        )

    def __len__(self) -> int:
        return len(self.estimate)

    def take(self, indices: IntArray | BoolArray | slice | list[int]) -> Self:
        """Return the rows at `indices`."""
        return replace(
            self,
            estimate=self.estimate[indices],
            std_error=self.std_error[indices],
            df=self.df[indices],
            ci_low=self.ci_low[indices],
            ci_high=self.ci_high[indices],
            p_value=self.p_value[indices],
        )

    def split_rows(self) -> list[Self]:
        """Return a table for each row."""
        return [self.take([i]) for i in range(len(self))]

    def scale_by(self, factor: FloatArray | float) -> Self:
        """Multiply each row by `factor`. A factor of NaN makes the row inestimable."""
        limits = self.ci_low * factor, self.ci_high * factor
        is_reversed = np.less(factor, 0)
        return replace(
            self,
            estimate=self.estimate * factor,
            std_error=self.std_error * np.abs(factor),
            ci_low=np.where(is_reversed, limits[1], limits[0]),
            ci_high=np.where(is_reversed, limits[0], limits[1]),
            p_value=np.where(np.isnan(factor), np.nan, self.p_value),
        )

    @property
    def statistic(self) -> FloatArray:
        return self.estimate / self.std_error

    @property
    def significant(self) -> BoolArray:
        """Whether each interval excludes 0 or, for a stepwise test, p is under its alpha."""
        if self.stepwise_alpha is not None:
            return self.p_value < self.stepwise_alpha
        return (self.ci_low > 0) | (self.ci_high < 0)

    @property
    def common_df(self) -> float | None:
        """The finite df that every row has, or None if there is no such value."""
        values = np.unique(self.df)
        return float(values[0]) if len(values) == 1 and np.isfinite(values[0]) else None


def concatenate_estimates(tables: Sequence[EstimateTable]) -> EstimateTable:
    """Return the rows of `tables`, of which there is at least one, as one table."""
    names = ("estimate", "std_error", "df", "ci_low", "ci_high", "p_value")
    columns = {name: np.concatenate([getattr(table, name) for table in tables]) for name in names}
    alpha = next((table.stepwise_alpha for table in tables if table.stepwise_alpha), None)
    return EstimateTable(
        **columns, statistic_symbol=tables[0].statistic_symbol, stepwise_alpha=alpha
    )


def compute_p_value(statistic: FloatArray | float, df: FloatArray | float | None) -> FloatArray:
    """Return the two-sided p-value of a t `statistic` on `df`, or of a z statistic for None."""
    lower_statistic = -np.abs(statistic)
    tail = special.ndtr(lower_statistic) if df is None else special.stdtr(df, lower_statistic)
    return np.asarray(2 * tail)


def compute_critical_value(alpha: float, df: FloatArray | float | None) -> FloatArray:
    """Return the two-sided critical value at `alpha` of t on `df`, or of z for None."""
    if df is None:
        return -np.asarray(special.ndtri(alpha / 2))
    values, indices = np.unique(df, return_inverse=True)  # a quantile is slow, and df repeat
    return -np.asarray(special.stdtrit(values, alpha / 2)[indices])
