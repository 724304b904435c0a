"""Resolution of a config against its data sources, and loading of the columns that it uses."""
