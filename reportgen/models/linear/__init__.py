"""Least squares, with or without absorbed fixed effects."""
