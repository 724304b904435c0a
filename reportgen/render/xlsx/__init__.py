"""Excel output."""
