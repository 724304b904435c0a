"""The sandwich covariance of whitened effects, whose bread is the identity."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from reportgen.arrays import (
    FloatArray,
    IntArray,
    add_by_level,
    combine_codes,
    drop_redundant_factors,
    is_nested,
)
from reportgen.immutable import immutable
from reportgen.inference.covariance import Covariance
from reportgen.models.capabilities import Scores
from reportgen.models.options import CovarianceType

LEVERAGE_POWERS = {"HC2": 0.5, "HC3": 1.0}  # each score is divided by this power of 1 − leverage

_Blocks = Iterable[tuple[slice, FloatArray]]


@immutable
class SandwichEstimator:
    """Computes one type of robust covariance for any model of the same rows.

    Attributes:
        uses_t: Whether tests are t and F, with the small-sample factors of least squares.
            Otherwise they are z and χ², and clusters have the factor G/(G − 1) alone, as in R's
            sandwich.
        cluster_codes: For each cluster column, each row's cluster.
        absorbed_codes: For each absorbed factor, each row's level.
        time_positions: For Newey–West errors, each row's position in time. The scores of rows at
            one position are summed. If None, the rows are consecutive.
        has_cluster_factor: Whether a clustered covariance is multiplied by G/(G − 1).
    """

    cov_type: CovarianceType
    uses_t: bool
    cluster_codes: Sequence[IntArray] = ()
    absorbed_codes: Sequence[IntArray] = ()
    has_cluster_factor: bool = True
    time_positions: IntArray | None = None

    @cached_property
    def _groupings(self) -> list[IntArray]:
        """The clusterings to sum by. With two, their crossing is subtracted once."""
        codes = list(self.cluster_codes)
        return [*codes, combine_codes(*codes)] if len(codes) > 1 else codes

    @cached_property
    def _nested_effect_count(self) -> int:
        """The absorbed effects that lie within clusters, which cost no degrees of freedom."""
        return sum(
            int(factor.max())
            for factor in drop_redundant_factors(self.absorbed_codes)
            if any(is_nested(factor, codes) for codes in self.cluster_codes)
        )

    def compute_covariance(
        self, scores: Scores, leverage: FloatArray | float, rank: int
    ) -> Covariance:
        """Return the covariance from `scores`, for a model of `rank` with this `leverage`."""
        e, kind = scores.residuals, self.cov_type.kind
        n = len(e)
        variance = float(e @ e) / (n - rank)
        meat = self._compute_meat(scores, leverage)
        if scores.rotation is not None:
            meat = scores.rotation @ meat @ scores.rotation.T
        if kind != "cluster":
            factor = n / (n - rank) if kind == "HC1" else 1
            return Covariance(variance, n - rank if self.uses_t else None, factor * meat)
        df = min(int(codes.max()) for codes in self.cluster_codes)
        factor = (df + 1) / df if self.has_cluster_factor else 1
        if self.uses_t:
            factor *= (n - 1) / (n - rank + self._nested_effect_count)
        return Covariance(variance, df if self.uses_t else None, factor * meat, max_test_df=df)

    def iter_meat_parts(
        self, scores: Scores, leverage: FloatArray | float
    ) -> Iterator[tuple[float, FloatArray]]:
        """Yield weights w and matrices P whose sum of w·PP′ is the meat of the dense `scores`.

        `leverage` adjusts the scores under HC2 and HC3.
        """
        e = self._adjust_residuals(scores.residuals, leverage)
        blocks: _Blocks = ((rows, block * e[rows]) for rows, block in scores.blocks)
        if self.cov_type.kind == "cluster":
            return zip((1, 1, -1), _sum_by_group(blocks, self._groupings), strict=False)
        if self.cov_type.kind == "hac":
            window = self.cov_type.lags + 1
            if self.time_positions is not None:
                blocks = [(slice(None), _sum_by_group(blocks, [self.time_positions])[0])]
            return ((1 / window, part) for part in _iter_moving_sums(blocks, window))
        return ((1, block) for _, block in blocks)

    def _adjust_residuals(self, e: FloatArray, leverage: FloatArray | float) -> FloatArray:
        power = LEVERAGE_POWERS.get(self.cov_type.kind)
        return e / (1 - leverage) ** power if power else e

    def _compute_meat(self, scores: Scores, leverage: FloatArray | float) -> FloatArray:
        parts: Iterable[tuple[float, FloatArray]] = self.iter_meat_parts(scores, leverage)
        if (factor := scores.sparse_factor) is None:
            return np.asarray(sum(weight * (part @ part.T) for weight, part in parts))
        row_scores = self._adjust_residuals(scores.residuals, leverage) * np.sqrt(factor.leverage)
        groupings = self._groupings
        if not groupings:  # each row is its own group
            parts = [(1, np.hstack([part for _, part in parts]))]
            groupings = [np.arange(len(row_scores))]
        meats = []
        for (weight, dense), groups in zip(parts, groupings, strict=True):
            dummy_scores = factor.sum_by_group(groups, row_scores)
            cross_products = dense @ dummy_scores
            blocks = [
                [(dummy_scores.T @ dummy_scores).toarray(), cross_products.T],
                [cross_products, dense @ dense.T],
            ]
            meats.append(weight * np.block(blocks))
        return np.asarray(sum(meats))


def _sum_by_group(scores: _Blocks, groupings: list[IntArray]) -> list[FloatArray]:
    totals: list[FloatArray] = []
    for rows, block in scores:
        totals = totals or [np.zeros((len(block), codes.max() + 1)) for codes in groupings]
        for table, codes in zip(totals, groupings, strict=True):
            add_by_level(table, codes[rows], block)
    return totals


def _iter_moving_sums(scores: _Blocks, window: int) -> Iterator[FloatArray]:
    """Yield sums of `window` adjacent scores, whose squares weight lags by Bartlett's kernel."""
    recent = None
    for _, block in scores:
        recent = np.zeros((len(block), window)) if recent is None else recent
        joined = np.hstack([recent, block])
        running = joined.cumsum(axis=1)
        yield running[:, window:] - running[:, :-window]
        recent = joined[:, -window:]
    if recent is not None:
        yield recent[:, :0:-1].cumsum(axis=1)
