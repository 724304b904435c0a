"""Figure rendering. This is the only package that imports matplotlib."""
