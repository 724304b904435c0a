"""The test of a drop in the number of usable rows."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from reportgen.arrays import IntArray
from reportgen.document.snapshot import Snapshot


def compute_row_drop_p_value(before: Snapshot, after: Snapshot) -> float:
    """Return the p-value of a drop in usable rows from the snapshot `before` to `after`.

    It is 1 unless the number or the proportion of usable rows has at least halved.
    """
    old_used, new_used = before.rows_used, after.rows_used
    has_selected_counts = before.rows_wanted and after.rows_wanted
    old_total, new_total = (
        s.rows_wanted if has_selected_counts else s.rows_read for s in (before, after)
    )
    p_values = []
    if 0 < 2 * new_used <= old_used:  # the exact test of equal Poisson rates
        p_values.append(special.bdtr(new_used, new_used + old_used, 0.5))
    if min(old_total, new_total, old_used) > 0 and 2 * new_used * old_total <= old_used * new_total:
        used, total = new_used + old_used, new_total + old_total
        p_values.append(_compute_hypergeometric_cdf(new_used, new_total, used, total))
    # Bonferroni adjustment for the two tests.
    return float(min([1, *(2 * p for p in p_values)]))


def _compute_hypergeometric_cdf(
    observed: int, sample_size: int, successes: int, population: int
) -> float:
    """Return the lower tail of Fisher's exact test."""

    def compute_log_binomial(n: int, k: IntArray | int) -> NDArray[np.float64]:
        return np.asarray(-np.log1p(n) - special.betaln(k + 1, n - k + 1))

    counts = np.arange(max(0, sample_size - (population - successes)), observed + 1)
    log_pmf = (
        compute_log_binomial(successes, counts)
        + compute_log_binomial(population - successes, sample_size - counts)
        - compute_log_binomial(population, sample_size)
    )
    return float(np.exp(log_pmf).sum())
