"""Seeded resamples of a model's rows or clusters, and its refit to each."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from reportgen.arrays import FloatArray, IntArray, add_by_level
from reportgen.config.settings import BootstrapConfig
from reportgen.errors import ReportError
from reportgen.formatting import format_count
from reportgen.immutable import immutable
from reportgen.models.capabilities import HasResampleLikelihood, HasScores
from reportgen.models.reweighting import build_batch_solver, solve_resample
from reportgen.progress import report_progress

MAX_FAILED_SHARE = 0.05
MAX_RESAMPLED_ROWS = 2_000_000_000  # rows × resamples
MAX_PRODUCTS = 10**13  # rows × resamples × coefficients²
# A batch fits in the CPU cache, unless it is then too short for a fast matrix product.
_BATCH_CELLS, _MAX_BATCH_CELLS = 200_000, 4_000_000
_MIN_BATCH_SIZE, _MAX_BATCH_SIZE = 40, 250


@immutable
class Resamples:
    """The refits of `model` to resamples of its rows, or of the clusters that its options name.

    The resamples depend only on `settings` and the rows, so models of the same rows share them.
    """

    model: HasScores
    settings: BootstrapConfig

    @cached_property
    def cluster_codes(self) -> IntArray | None:
        names = self.model.options.cov_type.clusters
        return self.model.design.sample.compute_crossed_codes(names) if names else None

    @property
    def unit_count(self) -> int:
        return self.model.n if self.cluster_codes is None else int(self.cluster_codes.max()) + 1

    def describe_units(self, rows_noun: str = "rows") -> str:
        """Return what is resampled: the `rows_noun`, or such as "the 30 clusters of team"."""
        if self.cluster_codes is None:
            return f"the {rows_noun}"
        name = self.model.design.sample.dataset.get_label(self.model.options.cov_type.clusters[0])
        return f"the {self.unit_count:,} clusters of {name}"

    @cached_property
    def shifts(self) -> FloatArray:
        """Each resample's whitened effects, less the model's; NaN where it cannot be fitted."""
        self._check_model()
        solver, total = build_batch_solver(self.model), self.settings.resamples
        batches, finished_count, failed_count = [], 0, 0
        for counts in self._iter_row_counts():
            if solver:
                batch = solver.solve(counts.astype(float))
            else:
                batch = np.full((len(counts), len(self.model.linear_map.effects)), np.nan)
            if not (solver and solver.is_quadratic):
                # Where a batch diverges, the model's own fit can shorten its steps.
                for i in np.flatnonzero(np.isnan(batch[:, 0])):
                    batch[i] = self._refit_resample(counts[i])
                    report_progress("Resamples", finished_count + int(i), total)
            batches.append(batch)
            finished_count += len(batch)
            failed_count += int(np.isnan(batch[:, 0]).sum())
            report_progress("Resamples", finished_count, total)
            check_failed_count(failed_count, finished_count, total)
        return np.vstack(batches)

    def _check_model(self) -> None:
        model, resamples = self.model, self.settings.resamples
        if model.parameters.nonfinite_indices:
            raise ReportError(
                "some rows are predicted perfectly, so a coefficient has no finite estimate to "
                "resample. Merge the levels that cause this, or remove their term."
            )
        if self.unit_count < 2:
            raise ReportError("every fitted row is in one cluster. Cluster on another column.")
        if not (rank := len(model.linear_map.effects)):
            raise ReportError("the model has no coefficient to resample. Remove this key.")
        max_resamples = min(MAX_RESAMPLED_ROWS, MAX_PRODUCTS // rank**2) // model.n
        if resamples > max_resamples:
            raise ReportError(
                f"{resamples:,} resamples of {model.n:,} rows and "
                f"{format_count(rank, 'coefficient')} pass the limit, which is {max_resamples:,} "
                "at this size. Set fewer under `bootstrap: {resamples: N}`."
            )

    def _iter_row_counts(self) -> Iterator[IntArray]:
        """Yield batches of resamples, each as the number of times that it has each fitted row."""
        rng, unit_count = np.random.default_rng(self.settings.seed), self.unit_count
        batch_size = max(_BATCH_CELLS // self.model.n, _MIN_BATCH_SIZE)
        batch_size = min(batch_size, _MAX_BATCH_SIZE, max(_MAX_BATCH_CELLS // self.model.n, 1))
        for start in range(0, self.settings.resamples, batch_size):
            size = min(batch_size, self.settings.resamples - start)
            counts = rng.integers(unit_count, size=(size, unit_count))
            for draws in counts:
                draws[:] = np.bincount(draws, minlength=unit_count)
            yield counts if self.cluster_codes is None else counts[:, self.cluster_codes]

    def _refit_resample(self, counts: IntArray) -> FloatArray | float:
        """Return the shift for these row `counts`; NaN if the fit fails or loses a parameter."""
        model = self.model
        if isinstance(model, HasResampleLikelihood):
            shift = solve_resample(model, counts)
            if np.isfinite(shift).all():
                return shift
        row_indices = np.repeat(np.arange(model.n), counts)
        try:
            estimates = model.refit(model.design.take_rows(row_indices)).parameter_estimates
        except (ReportError, np.linalg.LinAlgError):
            return np.nan
        is_estimated = np.isfinite(model.parameter_estimates)
        if not np.array_equal(np.isfinite(estimates), is_estimated):
            return np.nan
        shifts = estimates - model.parameter_estimates
        return np.asarray(self._inverse_loadings @ shifts[is_estimated])

    @cached_property
    def _inverse_loadings(self) -> FloatArray:
        loadings = self.model.linear_map.parameter_loadings[
            np.isfinite(self.model.parameter_estimates)
        ]
        norms = np.linalg.norm(loadings, axis=1)
        return np.asarray(np.linalg.pinv(loadings / norms[:, None]) / norms)

    @cached_property
    def influence(self) -> FloatArray:
        """Each resampled unit's first-order influence on the effects, which BCa limits need."""
        scores, codes = self.model.compute_scores(allow_sparse=False), self.cluster_codes
        codes = np.arange(self.model.n) if codes is None else codes
        totals = np.zeros((len(self.model.linear_map.effects), self.unit_count))
        for rows, block in scores.blocks:
            add_by_level(totals, codes[rows], block * scores.residuals[rows])
        return totals


def check_failed_count(failed_count: int, tried_count: int, total_count: int) -> None:
    """Raise a ReportError if `failed_count` passes the allowed share of `total_count` resamples.

    `tried_count` is the number of resamples that have been tried.
    """
    if failed_count > MAX_FAILED_SHARE * total_count:
        raise ReportError(
            f"{failed_count:,} of {tried_count:,} resamples could not be fitted, which is over "
            f"the limit of {MAX_FAILED_SHARE:.0%}. The usual cause is a level or an outcome that "
            "few rows or clusters have, and that a resample can lack. Merge rare levels, or "
            "remove terms."
        )
