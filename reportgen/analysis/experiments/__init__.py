"""Designed experiments: coded units, and the tests of a saturated design."""
