"""LaTeX output."""
