"""Convert an analysis to document blocks. This package computes no statistics."""
