"""Follow-up to the assumption checks: Box–Cox, sensitivity and recommended changes."""
