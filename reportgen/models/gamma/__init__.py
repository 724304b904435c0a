"""Gamma regression with a log link, for skewed positive amounts."""
