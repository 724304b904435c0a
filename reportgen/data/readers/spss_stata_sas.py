"""Read Stata, SPSS and SAS files, with their variable and value labels."""

import re
import struct
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pyreadstat

from reportgen.config.sources import DataSource
from reportgen.data.groupings import MAX_EXTRA_COLUMNS
from reportgen.data.limits import check_shape
from reportgen.data.raw_column import RawColumn, to_text
from reportgen.data.raw_columns import RawColumns
from reportgen.data.readers.datetime_formats import apply_datetime_format
from reportgen.data.readers.files import DataFile, translate_parse_errors
from reportgen.data.readers.frames import convert_series
from reportgen.data.table import RequestedColumns, TableMetadata
from reportgen.errors import ReportError

_PROGRAMS = {"dta": "Stata", "sav": "SPSS", "por": "SPSS", "sas7bdat": "SAS", "xport": "SAS"}
_RECORD_BYTES, _OBSERVATIONS_HEADER = 80, b"HEADER RECORD*******OBS"
# The records of the variable count (4), the precision (5) and the weight (6), in base 30.
_PORTABLE_WEIGHT = re.compile(rb"4[0-9A-T]+/(?:5[0-9A-T]+/)?6([0-9A-T]+)/")


def read_statistical(file: DataFile, source: DataSource, file_format: str) -> TableMetadata:
    """Read the metadata of `file`, in the encoding that `source` specifies, if any.

    `file_format` is pyreadstat's name for the format.
    """
    options = {"encoding": source.encoding} if source.encoding and file_format != "por" else {}

    def read_frame(**read_options: object) -> tuple[Any, Any]:
        with translate_parse_errors(f"a {_PROGRAMS[file_format]} file"):
            frame, frame_metadata = getattr(pyreadstat, f"read_{file_format}")(
                file.to_seekable(), **options, **read_options
            )
        return frame, frame_metadata

    _, metadata = read_frame(metadataonly=True)
    names: list[str] = metadata.column_names
    check_shape(0, len(names))
    if file_format == "xport":
        _check_last_row(file, sum(metadata.variable_storage_width.values()))

    weight_readers = {"sav": _find_sav_weight_variable, "por": _find_por_weight_variable}
    find_weight_variable = weight_readers.get(file_format)

    def read_columns(indices: Collection[int]) -> dict[int, RawColumn]:
        frame, frame_metadata = read_frame(
            usecols=[names[index] for index in indices], disable_datetime_conversion=True
        )
        return {
            index: _convert_variable(frame[names[index]], frame_metadata, _PROGRAMS[file_format])
            for index in indices
        }

    def load_columns(requested: RequestedColumns) -> RawColumns:
        check_shape(metadata.number_rows or 0, len(requested))
        # pyreadstat scans the entire file anyway, and a total's label can be in any text column.
        text_indices = sorted(
            set(range(len(names))) - {*_find_numeric_indices(metadata), *requested}
        )
        indices = [*requested, *text_indices[:MAX_EXTRA_COLUMNS]]
        return RawColumns(_read_decodable_columns(indices, read_columns, metadata))

    return TableMetadata(
        [to_text(name) for name in names],
        load_columns,
        is_small=file.size <= 2**21,
        has_lines=False,
        frequency_column=find_weight_variable(file, metadata) if find_weight_variable else None,
    )


def _read_decodable_columns(
    requested: list[int],
    read_columns: Callable[[Collection[int]], dict[int, RawColumn]],
    metadata: Any,
) -> dict[int, RawColumn]:
    """Read the `requested` columns. After a decoding error, read each text column separately."""
    try:
        return read_columns(requested)
    except ReportError:
        text_indices = set(range(len(metadata.column_names))) - set(_find_numeric_indices(metadata))
        # If the numeric columns fail too, the file is corrupt.
        columns = read_columns(
            [index for index in requested if index not in text_indices]
            or _find_numeric_indices(metadata)[:1]
            or requested
        )
    row_count = next(iter(columns.values())).size
    for index in text_indices.intersection(requested):
        try:
            columns |= read_columns([index])
        except ReportError:
            fix = "Set encoding under data, such as latin-1."
            columns[index] = RawColumn(
                row_count, error=f"some text is not in the file's encoding. {fix}"
            )
    return columns


def _find_numeric_indices(metadata: Any) -> list[int]:
    types = metadata.readstat_variable_types
    return [index for index, name in enumerate(metadata.column_names) if types[name] != "string"]


def _check_last_row(file: DataFile, row_bytes: int) -> None:
    """Raise if a SAS transport file is truncated.

    The last row is padded with blanks to a multiple of 80 bytes. Only version 8 stores a row count.
    """
    with file.open() as stream:
        start = 0
        while record := stream.read(_RECORD_BYTES):
            if record.startswith(_OBSERVATIONS_HEADER):
                break
            start += _RECORD_BYTES
        remainder = (file.size - start - _RECORD_BYTES) % max(row_bytes, 1)
        stream.seek(max(file.size - remainder, 0))
        is_padded = remainder < _RECORD_BYTES and not stream.read().strip(b" \0")
    declared_rows = record[48:63].strip()
    lacks_rows = (
        declared_rows.isdigit()
        and int(declared_rows) * row_bytes > file.size - start - _RECORD_BYTES
    )
    if not record or file.size % _RECORD_BYTES or lacks_rows or not is_padded:
        raise ReportError("The SAS file is cut short. Get a complete copy.")


def _find_sav_weight_variable(file: DataFile, metadata: Any) -> str | None:
    """Return the WEIGHT BY variable, which the header stores as a variable record index."""
    with file.open() as stream, translate_parse_errors("an SPSS file"):
        header = stream.read(176)
        byte_order = "<" if struct.unpack_from("<i", header, 64)[0] in (2, 3) else ">"
        (weight_index,) = struct.unpack_from(f"{byte_order}i", header, 76)
        widths = []
        for _ in range(weight_index):
            record, width, has_label, missing_values = struct.unpack(
                f"{byte_order}4i16x", stream.read(32)
            )
            if record != 2:
                return None
            (label_bytes,) = struct.unpack(f"{byte_order}i", stream.read(4)) if has_label else (0,)
            stream.read(-(-label_bytes // 4) * 4 + 8 * abs(missing_values))
            widths.append(width)
        # A string variable spans several records. A numeric one has one record, of width 0.
        if widths[-1:] != [0]:
            return None
        return to_text(metadata.column_names[_find_numeric_indices(metadata)[widths.count(0) - 1]])


def _find_por_weight_variable(file: DataFile, metadata: Any) -> str | None:
    """Return the weight variable from record 6, which precedes the variable records."""
    with file.open() as stream:
        # Lines have 80 characters, but trailing spaces may have been stripped.
        text = b"".join(line.ljust(_RECORD_BYTES) for line in stream.read(4096).splitlines())
    for match in _PORTABLE_WEIGHT.finditer(text):
        name = text[match.end() :][: int(match[1], 30)].decode("latin-1")
        if name in metadata.column_names:
            return name
    return None


def _convert_variable(series: Any, metadata: Any, program: str) -> RawColumn:
    name = series.name
    column = replace(
        convert_series(series), is_float32=metadata.readstat_variable_types[name] == "float"
    )
    column = apply_datetime_format(column, metadata.original_variable_types[name] or "", program)
    return _attach_labels(column, name, metadata)


def _attach_labels(column: RawColumn, name: str, metadata: Any) -> RawColumn:
    labels = {
        code: text
        for code, label in metadata.variable_value_labels.get(name, {}).items()
        if (text := to_text(label))
    }
    if labels and len(column.unique_strings):
        # SPSS can label text codes too.
        strings = column.unique_strings.to_pylist()
        order = {code: index for index, code in enumerate(labels)}
        ranks = [
            float(order.get(string, len(order) + index)) for index, string in enumerate(strings)
        ]
        labels = {
            rank: labels.get(string, string) for rank, string in zip(ranks, strings, strict=True)
        }
        column = RawColumn(column.size, column.broadcast_to_rows(np.array(ranks), np.nan))
    return replace(
        column,
        label=to_text(metadata.column_names_to_labels.get(name)) or None,
        value_labels={float(c): text for c, text in labels.items() if not isinstance(c, str)},
    )
