"""Multiple imputation of a report's missing predictors, and its comparison with complete cases."""
