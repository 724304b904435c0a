"""The share of R² that each variable accounts for."""
