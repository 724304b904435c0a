"""HTML output. The PDF writer uses the same markup."""
