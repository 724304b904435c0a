"""Example configs and their data."""
