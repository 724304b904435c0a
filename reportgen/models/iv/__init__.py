"""Instrumental variables, fitted by two-stage least squares."""
