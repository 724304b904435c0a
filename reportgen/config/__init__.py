"""The config: its schema, and loading it from YAML."""
