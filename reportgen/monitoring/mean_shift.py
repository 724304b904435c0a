"""The test of a shift in the mean prediction error, which needs only a few new rows.

Two statistics must both be significant. One is the mean of the errors. The other is the mean of
their normal scores in the distribution of the baseline's residuals, as in van der Waerden's test.
Those scores are bounded, so heavy tails and single outliers cannot cause an alert. The variance of
each mean allows for the correlation of rows that share a time or a cluster, for serial correlation,
and for the sampling error of the baseline's coefficients.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import special

from reportgen.arrays import FloatArray, IntArray
from reportgen.immutable import immutable
from reportgen.monitoring.baseline import decode_matrix
from reportgen.monitoring.error_distribution import compute_normal_scores, compute_sum_variance
from reportgen.monitoring.records import (
    MIN_MEAN_SHIFT,
    MIN_ROWS_FOR_MEAN_TEST,
    Baseline,
    MeanShiftTest,
)
from reportgen.monitoring.scoring import ScoredRows

# New rows accumulate until the smallest shift that alerts has this power, or up to this many.
_TARGET_POWER, _MAX_ACCUMULATED_ROWS = 0.8, 200
# A shift has ended if its z and that of the return both exceed these.
_MIN_SHIFT_Z, _MIN_RETURN_Z = 4, 3
_MAX_SEARCHED_TIMES = 500


@immutable
class PredictionErrors:
    """The errors of `baseline`, which has an error distribution, on the `scored` rows."""

    baseline: Baseline
    scored: ScoredRows

    @cached_property
    def standardized(self) -> FloatArray:
        return self.scored.errors / self.baseline.errors.rms

    @cached_property
    def steps(self) -> IntArray:
        """Each row's index among the distinct times; 0 for all rows without `time`."""
        if self.scored.times is None:
            return np.zeros(len(self.standardized), np.intp)
        return np.unique(self.scored.times, return_inverse=True)[1]

    def test_mean_shift(self, level: float) -> MeanShiftTest:
        """Test all the rows and, with `time`, windows of the latest ones, at the `level`.

        The p-values have a Bonferroni adjustment for the windows. Return the significant window in
        which the shift is most concentrated or, if there is none, the test of all the rows.
        """
        windows = list(self._iter_windows())
        tests = [self._test_window(rows, len(windows)) for rows in windows]
        alerts = (t for t in tests if t.p_value < level and abs(t.size) >= MIN_MEAN_SHIFT)
        return max(alerts, key=lambda test: test.size**2 * test.row_count, default=tests[-1])

    def needs_more_rows(self, level: float) -> bool:
        """Return whether the rows are too few for a test at `level` to have useful power."""
        rows = np.arange(len(self.steps))
        if len(rows) >= min(self.baseline.rows, _MAX_ACCUMULATED_ROWS):
            return False
        required_z = special.ndtri(1 - level / 2) + special.ndtri(_TARGET_POWER)
        std_error = np.sqrt(self._compute_noise_variance(rows)) / len(rows)
        return bool(MIN_MEAN_SHIFT / std_error < required_z)

    def find_rows_after_shift(self) -> IntArray | None:
        """Return the indices of the rows that follow a shift that has ended; None without one.

        The shift is the run of consecutive times whose errors have the largest standardised sum.
        """
        steps = np.maximum(self.steps - max(int(self.steps.max()) - _MAX_SEARCHED_TIMES, 0), 0)
        counts = np.append(0, np.cumsum(np.bincount(steps)))
        totals = np.append(0, np.cumsum(np.bincount(steps, self.standardized)))
        starts, stops = np.triu_indices(len(counts), 1)
        run_z = (totals[stops] - totals[starts]) / np.sqrt(counts[stops] - counts[starts])
        best = np.argmax(np.abs(run_z))
        during = np.flatnonzero((steps >= starts[best]) & (steps < stops[best]))
        after = np.flatnonzero(steps >= stops[best])
        if len(after) < MIN_ROWS_FOR_MEAN_TEST or abs(run_z[best]) < _MIN_SHIFT_Z:
            return None
        shift, remainder = self.standardized[during].mean(), self.standardized[after].mean()
        variance = sum(self._compute_noise_variance(r) / len(r) ** 2 for r in (during, after))
        has_returned = abs(shift - remainder) > _MIN_RETURN_Z * np.sqrt(variance)
        return after if has_returned and abs(remainder) < abs(shift) / 2 else None

    def _iter_windows(self) -> Iterator[IntArray]:
        """Yield the row indices of the latest whole times, doubling in number, and then all."""
        ages = self.steps.max() - self.steps
        row_counts = np.cumsum(np.bincount(ages))
        time_count = int(np.searchsorted(row_counts, MIN_ROWS_FOR_MEAN_TEST)) + 1
        while time_count < len(row_counts):
            yield np.flatnonzero(ages < time_count)
            time_count *= 2
        yield np.arange(len(ages))

    def _compute_noise_variance(self, rows: IntArray) -> float:
        scored, distribution = self.scored, self.baseline.error_distribution
        assert distribution
        steps = None if scored.times is None else self.steps[rows]
        clusters = None if scored.clusters is None else scored.clusters[rows]
        return compute_sum_variance(distribution, len(rows), steps, clusters)

    def _test_window(self, rows: IntArray, window_count: int) -> MeanShiftTest:
        baseline, scored, errors = self.baseline, self.scored, self.standardized[rows]
        distribution = baseline.error_distribution
        assert distribution
        observed = float(scored.observed[rows].mean())
        excess = float(np.mean((scored.errors * scored.error_scales)[rows]))
        test = MeanShiftTest(
            p_value=1,
            size=float(errors.mean()),
            excess=excess,
            expected=observed - excess,
            row_count=len(rows),
            is_nonnegative=bool(scored.observed[rows].min() >= 0),
        )
        if len(rows) < MIN_ROWS_FOR_MEAN_TEST:
            return test
        root = decode_matrix(baseline.covariance_root, baseline)
        loadings = scored.x[rows].sum(axis=0) @ root / baseline.errors.rms
        variance = self._compute_noise_variance(rows)
        variance += distribution.design_effect * float(loadings @ loadings)
        total, score_total = errors.sum(), compute_normal_scores(distribution, errors).sum()
        z = max(min(abs(total), np.sign(total) * score_total), 0) / np.sqrt(variance)
        p_value = 2 * window_count * special.stdtr(max(min(distribution.df, baseline.df), 1), -z)
        return replace(test, p_value=min(float(p_value), 1))
