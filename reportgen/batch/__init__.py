"""Batch runs: planning, jobs, workers, history, and the index of reports."""
