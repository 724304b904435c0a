"""Detection of R's row names: a first column that has no header."""

import re
from itertools import pairwise

from reportgen.data.layout.rows import Row
from reportgen.data.types.number_formats import detect_number_format

_ROW_NAME_HEADERS = re.compile(r"(?i)id|no\.?|nr\.?|row|name|index|case|obs|#")


def has_split_thousands(body: list[Row]) -> bool:
    """Return whether unquoted numbers such as 1,200 explain the extra field in `body`."""
    columns = zip(*(row.cells for row in body if len(row.cells) > 2), strict=False)
    return any(
        all(re.fullmatch(r"\D{0,3}[1-9]\d{0,2}", cell) for cell in left)
        and all(re.fullmatch(r"\d{3}(\.\d+)?", cell) for cell in right)
        for left, right in pairwise(list(columns)[1:])
    )


def has_row_names(names: list[str], body: list[Row], quoted_rows: bool) -> bool:
    """Return whether `names` is one field shorter than the rows of `body` because of row names.

    If the missing name is another column's, the header must not shift. `quoted_rows` means that
    most rows start with a quote, as R writes them.
    """
    long_rows = [row.cells for row in body if len(row.cells) == len(names) + 1]
    if 2 * len(long_rows) <= len(body) or len(names) < 2 or not names[0]:
        return False
    first_cells = [cells[0] for cells in long_rows]
    numbers = [int(cell) for cell in first_cells if re.fullmatch(r"[0-9]{1,9}", cell)]
    is_consecutive = 2 * sum(b == a + 1 for a, b in pairwise(numbers)) >= len(first_cells) - 1
    # Years are consecutive too, but do not start at 0 or 1.
    is_row_counter = is_consecutive and min(numbers, default=2) <= 1
    is_measurement = any(map(detect_number_format, first_cells)) and not (
        is_row_counter or (quoted_rows and numbers)
    )
    return (
        2 * sum(bool(cells[-1]) for cells in long_rows) > len(long_rows)
        and len(set(first_cells)) == len(first_cells)
        and not is_measurement
        and any(cells[1] for cells in long_rows)
        and not _ROW_NAME_HEADERS.fullmatch(names[0])
    )
