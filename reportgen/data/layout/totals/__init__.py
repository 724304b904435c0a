"""Detect rows that are totals or means of other rows. As observations, they distort a regression.

`screening` decides cheaply whether a long table needs the full search, which `detection` runs.
The search combines each row's label (`labels`) with the evidence of its numbers (`value_evidence`).
For that, `subtotal_matching` scores each row against the groups from `candidate_groups`.
"""
