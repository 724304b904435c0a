"""The sections, findings, tables and plots of a survival time."""
