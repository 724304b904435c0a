"""Read a directory of Parquet files. Hive partitions, such as year=2024, become columns."""

from collections.abc import Callable, Mapping
from pathlib import PurePosixPath
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from reportgen.data.concatenation import concatenate_columns
from reportgen.data.raw_column import RawColumn, from_text
from reportgen.data.table import TableMetadata, build_columnar_metadata
from reportgen.data.types.inference_context import quote_values

Columns = tuple[list[str], int, Callable[[int], RawColumn]]
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_parquet_dataset(parts: Mapping[str, Columns]) -> TableMetadata:
    """Concatenate `parts`, which maps each file's path within the directory to its columns."""
    parts = {path: part for path, part in parts.items() if part[1]} or parts
    partitions = {path: _parse_partition(path) for path in parts}
    stored = (name for part_names, _, _ in parts.values() for name in part_names)
    partition_keys = (key for partition in partitions.values() for key in partition)
    names = list(dict.fromkeys([*stored, *partition_keys]))

    def read_chunk(path: str, name: str) -> RawColumn:
        part_names, row_count, get_column = parts[path]
        if name in part_names:
            return get_column(part_names.index(name))
        if name not in partitions[path]:
            return RawColumn(
                row_count, error=f"{quote_values([path])} has no such column. Write it again."
            )
        value = from_text(pa.array([partitions[path][name]], pa.string()))
        return value.take(np.zeros(row_count, int))

    def get_column(index: int) -> RawColumn:
        return concatenate_columns([read_chunk(path, names[index]) for path in parts], list(parts))

    return build_columnar_metadata(
        names, sum(row_count for _, row_count, _ in parts.values()), get_column
    )


def _parse_partition(path: str) -> dict[str, str]:
    pairs = (
        directory.split("=", 1) for directory in PurePosixPath(path).parts[:-1] if "=" in directory
    )
    return {
        unquote(key): "" if value == _NULL_PARTITION else unquote(value) for key, value in pairs
    }
