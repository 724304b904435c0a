"""Model families: the interface in `base.py`, the registry, and a package for each kind of fit."""
