"""Type inference: convert raw columns to numbers, dates or categories."""
