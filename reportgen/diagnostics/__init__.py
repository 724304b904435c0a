"""Model diagnostics: sums of squares, PRESS, correlations, influence and assumption checks."""
