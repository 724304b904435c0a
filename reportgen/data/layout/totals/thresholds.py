"""Thresholds for the p-value of a row: the probability that it equals a sum by coincidence."""

# The row is dropped, with a notice.
CERTAIN_P_VALUE = 1e-6
# The user must decide, with `totals: skip` or `totals: keep`.
SUSPECTED_P_VALUE = 1e-4
# The row is a total if a label or similar rows support that.
SUPPORTING_P_VALUE = 0.01
# The row can contribute to the joint evidence of several rows.
WEAK_P_VALUE = 0.05
