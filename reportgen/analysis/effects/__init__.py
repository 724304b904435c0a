"""Means, contrasts, slopes and tests of a model's variables. Read `grid.py` first."""
