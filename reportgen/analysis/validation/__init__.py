"""Out-of-sample validation of a model."""
