"""The means and differences of the arms at each visit of a repeated-measures design."""
