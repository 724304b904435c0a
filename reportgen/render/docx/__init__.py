"""Word output."""
