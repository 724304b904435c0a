"""Sentence generation shared by the report's sections."""
