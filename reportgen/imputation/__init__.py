"""Multiple imputation by substantive-model-compatible chained equations (Bartlett et al., 2015)."""
