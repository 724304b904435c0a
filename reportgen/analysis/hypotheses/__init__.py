"""Tests of the hypotheses that a config states about the coefficients."""
