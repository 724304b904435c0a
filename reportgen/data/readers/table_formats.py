"""Detection of Delta Lake, Iceberg and Hudi tables, whose Parquet files include obsolete rows."""

import os
from collections.abc import Iterable
from pathlib import Path

from reportgen.errors import ReportError

# For each format, a glob pattern that matches its log, relative to the table's root directory.
_LOG_PATTERNS = {
    "Delta Lake": "_delta_log/*",
    "Apache Iceberg": "metadata/*.metadata.json*",
    "Apache Hudi": ".hoodie/*",
}


def reject_versioned_tables(files: Iterable[Path]) -> None:
    """Raise if any of `files` is inside a table whose transaction log defines its live rows."""
    directories = {Path(os.path.realpath(parent)) for parent in {file.parent for file in files}}
    ancestors = {ancestor for path in directories for ancestor in (path, *path.parents)}
    for directory in sorted(ancestors, reverse=True):
        for format_name, pattern in _LOG_PATTERNS.items():
            if any(directory.glob(pattern)):
                raise ReportError(
                    f'"{directory.name}" is a table in the {format_name} format, so its files can '
                    "hold overwritten and deleted rows. Export the current rows to one Parquet "
                    "file with the program that wrote the table, and name that file."
                )
