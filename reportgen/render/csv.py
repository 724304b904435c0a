"""CSV output: the fitted rows with their diagnostics, or a user's table with added columns."""

import codecs
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from reportgen.arrays import FloatArray, IntArray
from reportgen.document.report import Report
from reportgen.document.sheet import SheetColumn, UserSheet

_CHUNK_ROWS = 20_000
_CONTROL_CHARACTERS = r"[\x00-\x08\x0b\x0c\x0e-\x1f]"
_FORMULA_PREFIX = r"^([\t\r]|[\s\p{Z}]*[=+\-@＝＋－＠])"
_SIGNED_NUMBER = r"^[+-][\d.,'% $€£]*([eE][+-]?\d+)?$"


def render_report(report: Report, target: Path) -> dict[Path, bytes]:
    """Return `{target: contents}` for the per-row results of `report`."""
    names = _escape_formulas(pa.array(list(report.rows), pa.string())).to_pylist()
    table = pa.Table.from_arrays(
        [_to_arrow_column(values) for values in report.rows.values()], names
    )
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(table, sink)
    return {target: _add_bom_if_needed(sink.getvalue().to_pybytes())}


def render_sheet_csv(sheet: UserSheet) -> bytes:
    """Encode `sheet` with its delimiter and decimal mark, quoting only the fields that need it."""

    def encode_rows(columns: Iterable[pa.Array]) -> bytes:
        cells = [_quote_fields(column.cast(pa.string()), sheet.delimiter) for column in columns]
        lines = pc.binary_join_element_wise(*cells, sheet.delimiter, null_handling="replace")
        return "".join(f"{line}\n" for line in lines.to_pylist()).encode()

    header = encode_rows(_escape_formulas(pa.array([column.name])) for column in sheet.columns)
    encoded_chunks = [header]
    for start in range(0, len(sheet), _CHUNK_ROWS):
        chunk = sheet.take(slice(start, start + _CHUNK_ROWS))
        columns = (_format_column(column, len(chunk), sheet.decimal) for column in chunk.columns)
        encoded_chunks.append(encode_rows(columns))
    return _add_bom_if_needed(b"".join(encoded_chunks))


def _format_column(column: SheetColumn, row_count: int, decimal: str) -> pa.Array:
    candidates = [] if column.text is None else [_escape_formulas(column.text.cast(pa.string()))]
    if column.numbers is not None:
        is_integer = (np.trunc(column.numbers) == column.numbers) & (np.abs(column.numbers) < 1e18)
        integers = np.where(is_integer, column.numbers, 0).astype(np.int64)
        # Casting through int64 avoids scientific notation, such as 1.2e+11.
        candidates.append(pa.array(integers, mask=~is_integer).cast(pa.string()))
        numbers = pa.array(column.numbers, from_pandas=True).cast(pa.string())
        candidates.append(pc.replace_substring(numbers, ".", decimal))
    if column.dates is not None:
        timestamps = pa.array(column.dates, from_pandas=True).cast(pa.string())
        candidates.append(pc.replace_substring_regex(timestamps, r"( 00:00:00)?(\.0+)?$", ""))
    return pc.coalesce(*candidates, pa.nulls(row_count, pa.string()))


def _quote_fields(texts: pa.Array, delimiter: str) -> pa.Array:
    needs_quotes = pc.match_substring_regex(texts, f'["\r\n{delimiter}]')
    if not pc.any(needs_quotes).as_py():
        return texts
    escaped = pc.replace_substring(texts, '"', '""')
    return pc.if_else(needs_quotes, pc.binary_join_element_wise('"', escaped, '"', ""), texts)


def _add_bom_if_needed(contents: bytes) -> bytes:
    # Excel needs a byte-order mark to detect UTF-8, but some other programs mishandle one.
    return contents if contents.isascii() else codecs.BOM_UTF8 + contents


def _to_arrow_column(values: FloatArray | IntArray | Sequence[str]) -> pa.Array:
    array = pa.array(values, from_pandas=True)  # NaN becomes null, which is an empty field
    if pa.types.is_floating(array.type) or pa.types.is_integer(array.type):
        return array
    return _escape_formulas(array.cast(pa.large_string()))


def _escape_formulas(texts: pa.Array) -> pa.Array:
    """Prefix an apostrophe to `texts` that a spreadsheet would evaluate, except signed numbers."""
    texts = pc.replace_substring_regex(texts, _CONTROL_CHARACTERS, " ")
    is_formula = pc.and_not(
        pc.match_substring_regex(texts, _FORMULA_PREFIX),
        pc.match_substring_regex(texts, _SIGNED_NUMBER),
    )
    return pc.if_else(is_formula, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)
