"""Findings: what a report states, as data. Every conclusion is drawn here, and worded elsewhere."""
