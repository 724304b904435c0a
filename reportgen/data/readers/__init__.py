"""One reader for each file format. Each returns a `TableMetadata` that loads raw columns."""
