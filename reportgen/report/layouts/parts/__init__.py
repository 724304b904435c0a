"""What each kind of model or method adds to the short layouts. `registry.py` lists them."""
