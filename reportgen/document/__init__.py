"""The format-independent document model. Report sections build it and the writers render it."""
