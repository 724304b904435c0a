"""The effect of the focal predictor within subgroups."""
