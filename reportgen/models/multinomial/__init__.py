"""Multinomial logistic regression, for categories in no order."""
