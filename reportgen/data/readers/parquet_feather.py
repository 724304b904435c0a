"""Read Parquet and Feather, one column at a time."""

import base64
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from reportgen.data.raw_column import RawColumn, from_arrow
from reportgen.data.readers.files import DataFile, translate_parse_errors
from reportgen.data.readers.frames import convert_series
from reportgen.data.table import TableMetadata, build_columnar_metadata
from reportgen.errors import ReportError
from reportgen.immutable import immutable


@immutable
class ArrowFile:
    """A Parquet or Feather file.

    `schema` is the saved table's Arrow schema, which can be more specific than Parquet's.
    """

    format_name: str
    schema: Any
    row_count: int
    read_array: Callable[[int], Any]

    @classmethod
    def from_parquet(cls, file: DataFile) -> Self:
        """Read the schema of the Parquet `file`."""
        from pyarrow.parquet import ParquetFile

        content = file.to_seekable()
        with translate_parse_errors("Parquet"), ParquetFile(content) as parquet:
            schema, metadata = parquet.schema_arrow, parquet.metadata
            if saved := (metadata.metadata or {}).get(b"ARROW:schema"):
                saved_schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(saved)))
                schema = saved_schema if saved_schema.names == schema.names else schema

        def read_array(index: int) -> Any:
            name = schema.names[index]
            # In nanoseconds, Spark's times before 1677 or after 2262 would wrap around.
            with ParquetFile(
                content, metadata=metadata, coerce_int96_timestamp_unit="us"
            ) as reader:
                table = reader.read([name], use_threads=False)
            return table.column(table.schema.names.index(name))

        return cls("Parquet", schema, metadata.num_rows, read_array)

    @classmethod
    def from_feather(cls, file: DataFile) -> Self:
        """Read the schema of the Feather `file`."""
        content = file.to_seekable()

        def open_stream() -> Any:
            if isinstance(content, str):
                return pa.OSFile(content)
            return pa.BufferReader(content.getbuffer())

        def read_array(index: int) -> Any:
            with open_stream() as stream:
                options = pa.ipc.IpcReadOptions(included_fields=[index])
                return pa.ipc.open_file(stream, options=options).read_all().column(0)

        with translate_parse_errors("Feather"), open_stream() as stream:
            return cls("Feather", pa.ipc.open_file(stream).schema, len(read_array(0)), read_array)

    def to_metadata(self) -> TableMetadata:
        """Return table metadata that loads this file's columns on demand."""
        return build_columnar_metadata(*self.get_columns())

    def get_columns(self) -> tuple[list[str], int, Callable[[int], RawColumn]]:
        """Return the column names, the row count, and a function that loads a column by index."""
        with translate_parse_errors(self.format_name):
            pandas_metadata = self.schema.pandas_metadata or {}
            # pandas saves an evenly spaced index, such as years, as a range and not as a column.
            indexes = pandas_metadata.get("index_columns", [])
            ranges = [index for index in indexes if isinstance(index, dict) and index.get("name")]
            names = [*self.schema.names, *(index["name"] for index in ranges)]
            dtypes = {
                c.get("field_name"): c.get("numpy_type") for c in pandas_metadata.get("columns", [])
            }

        def get_column(i: int) -> RawColumn:
            try:
                with translate_parse_errors(self.format_name):
                    if i < len(self.schema):
                        return self._read_column(i, str(dtypes.get(names[i])))
                    index = ranges[i - len(self.schema)]
                    values = range(index["start"], index["stop"], index["step"])
                    if len(values) != self.row_count:
                        return RawColumn(self.row_count)
                    return from_arrow(pa.array(np.array(values)))
            except ReportError as error:
                return RawColumn(self.row_count, error=error.message)

        return names, self.row_count, get_column

    def _read_column(self, index: int, dtype: str) -> RawColumn:
        array = self.read_array(index)
        if period := re.fullmatch(r"period\[(.+)\]", dtype):
            ordinals = array.cast(pa.int64()).fill_null(np.iinfo(np.int64).min).to_numpy()
            return convert_series(pd.PeriodIndex.from_ordinals(ordinals, freq=period[1]))
        column = from_arrow(array)
        if pa.types.is_dictionary(self.schema.types[index]) and not column.ordered:
            # Parquet preserves the dictionary encoding of string columns only.
            strings = column.to_strings()
            return replace(strings, ordered=True)
        return column
