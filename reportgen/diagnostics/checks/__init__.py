"""Assumption checks, one module for each. A check reports a p-value and an effect size."""
