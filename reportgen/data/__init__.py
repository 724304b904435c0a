"""Data loading: file formats, table layout detection and column type inference."""
