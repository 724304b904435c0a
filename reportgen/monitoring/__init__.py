"""Drift monitoring: whether the previous run's model still describes the new rows.

`records` is imported while a batch is planned, so neither it nor this file may import a scientific
library.
"""
