"""Standard errors, confidence limits and tests, written once for every model family."""
