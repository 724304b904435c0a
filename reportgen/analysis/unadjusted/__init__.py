"""The effect of each predictor alone, beside its adjusted effect."""
