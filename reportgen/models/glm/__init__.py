"""Generalised linear models: logistic, Poisson and negative binomial regression."""
