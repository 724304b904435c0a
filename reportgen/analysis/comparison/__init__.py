"""Comparison of models: side-by-side fits, nested tests and hierarchical regression."""
