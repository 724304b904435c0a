"""The effect of the focal predictor, which is the answer to the study's question."""
