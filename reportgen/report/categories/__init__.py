"""The sections, tables and figures of a model of categories."""
