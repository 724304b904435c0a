"""Size limits for data sources. Each limit is well above realistic use."""

from reportgen.errors import ReportError

MIB = 2**20
# The size of the blocks in which text is parsed.
BLOCK_BYTES = 2 * MIB
MAX_FILE_BYTES = 16 * 1024 * MIB
# Workbooks and JSON are parsed in one pass, and need several times their size in memory.
MAX_DOCUMENT_BYTES = 1024 * MIB
MAX_LINE_BYTES = 4 * MIB
MAX_ROWS = 50_000_000
MAX_COLUMNS = 50_000
MAX_CELLS = 500_000_000
MAX_DOCUMENT_CELLS = 50_000_000
_RATIO_EXEMPT_BYTES, _MAX_COMPRESSION_RATIO = 64 * MIB, 200


def check_bytes(size: int, max_bytes: int) -> None:
    """Raise if `size` exceeds `max_bytes`."""
    if size > max_bytes:
        raise ReportError(
            f"The data are larger than the limit of {max_bytes // MIB:,} MiB for this format. "
            "Keep only the rows and columns that you need, or save them as Parquet."
        )


def check_compression_ratio(size: int, compressed_size: int) -> None:
    """Raise if the decompressed `size` is implausibly large for `compressed_size`."""
    if size > max(_RATIO_EXEMPT_BYTES, _MAX_COMPRESSION_RATIO * compressed_size):
        raise ReportError(
            f"The file unpacks to more than the limit of {_MAX_COMPRESSION_RATIO} times its size. "
            "If it is real data, save it uncompressed, as CSV."
        )


def check_shape(row_count: int, column_count: int, max_cells: int = MAX_CELLS) -> None:
    """Raise if `row_count` or `column_count` exceeds its limit, or their product `max_cells`."""
    for size, limit, noun in (
        (row_count, MAX_ROWS, "rows"),
        (column_count, MAX_COLUMNS, "columns"),
        (row_count * column_count, max_cells, "cells"),
    ):
        if size > limit:
            raise ReportError(
                f"The table has more than the limit of {limit:,} {noun}. "
                "Keep only the rows and columns that you need."
            )
