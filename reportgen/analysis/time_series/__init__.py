"""Actual, fitted and forecast values over time."""
