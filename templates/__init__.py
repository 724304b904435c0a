"""The page templates and style sheets."""
