"""Prediction for new rows: intervals, extrapolation warnings and scored tables."""
