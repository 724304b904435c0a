"""Indirect, direct and total effects of the focal predictor, through linear mediator models."""
