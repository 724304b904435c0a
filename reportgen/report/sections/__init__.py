"""One module per report section, each with a `TITLE` and a `build_blocks(context)` function."""
