"""Formulas: column names, safe evaluation, and the design matrix."""
