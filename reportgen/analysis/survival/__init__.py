"""Kaplan–Meier and adjusted survival curves, and hazard ratios by period."""
