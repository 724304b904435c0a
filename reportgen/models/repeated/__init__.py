"""Linear models of repeated measures, with a covariance over the times of measurement."""
