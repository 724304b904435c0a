"""Proportional-odds logistic regression, for ordered categories."""
