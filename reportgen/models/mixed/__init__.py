"""Linear mixed models, fitted by REML or maximum likelihood from cross-products."""
