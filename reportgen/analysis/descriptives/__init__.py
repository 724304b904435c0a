"""Descriptive statistics of the data, independent of the fit."""
