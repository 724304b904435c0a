"""PDF output."""
