"""The value of a predictor at which the fit equals a given response."""
