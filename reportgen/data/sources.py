"""Open a file, a query or a data frame as a table. Each format's library is imported lazily."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path

import pandas as pd

from reportgen.config.paths import (
    collect_files_by_name,
    combine_hashes,
    expand_path,
    is_glob_pattern,
    is_parquet_part,
)
from reportgen.config.sources import DataSource
from reportgen.data.concatenation import ConcatenatedTable
from reportgen.data.dataset import OpenTable
from reportgen.data.raw_column import RawColumn, hash_columns
from reportgen.data.raw_columns import RawColumns
from reportgen.data.readers.files import DataFile, FileVersion
from reportgen.data.readers.frames import convert_series, list_frame_columns
from reportgen.data.readers.table_formats import reject_versioned_tables
from reportgen.data.source_table import SourceTable
from reportgen.data.table import (
    RequestedColumns,
    TableMetadata,
    attach_source_name,
    build_columnar_metadata,
)
from reportgen.errors import ReportError
from reportgen.formatting import format_list

_QUERY_NAME = "database query"
_STATISTICAL_SUFFIXES = {
    ".dta": "dta",
    ".sav": "sav",
    ".zsav": "sav",
    ".por": "por",
    ".sas7bdat": "sas7bdat",
    ".xpt": "xport",
}
_STATISTICAL_SIGNATURES = {b"<stata_dta>": "dta", b"$FL2@": "sav", b"$FL3@": "sav"}
_UNSUPPORTED_SIGNATURES = {
    b"SQLite format 3": "an SQLite database. Under data, give url: sqlite:///FILE and a query",
    b"%PDF-": "a PDF. Save the table as CSV or as a workbook",
    b"RDX": "an R data file. Save the table with write.csv",
    b"X\n\0\0\0": "an R data file. Save the table with write.csv",
    b"FEA1": "in the first version of Feather. Save it again, or as Parquet",
    b"<?xml": "XML. Save the table as CSV or as an .xlsx workbook",
    b"<html": "a web page. Save the table as CSV or as an .xlsx workbook",
    b"<!DOCTYPE": "a web page. Save the table as CSV or as an .xlsx workbook",
    b"<!doctype": "a web page. Save the table as CSV or as an .xlsx workbook",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the data with git lfs pull",
}


def open_table(source: DataSource) -> OpenTable:
    """Open the query, file, list of files or Parquet directory that `source` specifies."""
    if source.url:
        from reportgen.data.readers.database import run_query

        with attach_source_name(_QUERY_NAME):
            names, columns = run_query(source)
        row_count = columns[0].size if columns else 0
        return _build_table(_QUERY_NAME, names, row_count, columns.__getitem__, source)
    if not source.paths:
        raise ReportError("No data are named. Give a path, or a url and a query.", key=("data",))
    for path in source.paths:
        _check_files(path)
    pool, versions = ThreadPoolExecutor(1), {}
    for name, path in collect_files_by_name(source.paths).items():
        with attach_source_name(name):
            versions[name] = FileVersion(path, pool)
    pool.shutdown(wait=False)
    if source.is_single_file:
        return _open_file_table(*versions.popitem(), source)

    def compute_sha256() -> str:
        return combine_hashes({name: version.get_sha256() for name, version in versions.items()})

    name = format_list((path.resolve().name for path in source.paths), max_items=3)
    if not source.is_concatenated:
        metadata = _wrap_with_change_check(_read_parquet_directory(versions), versions.values())
        return SourceTable(name, metadata, source, compute_sha256)
    parts = [_open_file_table(name, version, source) for name, version in versions.items()]
    return ConcatenatedTable.from_tables(name, parts, source, compute_sha256)


def _check_files(path: Path) -> None:
    if files := expand_path(path):
        # A file that is named explicitly is read as it is, wherever it lies.
        reject_versioned_tables(f for f in files if f != path and is_parquet_part(f))
        return
    if is_glob_pattern(path):
        raise ReportError(f'No file matches "{path}". Paths are relative to the config file.')
    raise ReportError(
        f'"{path}" is a directory with no Parquet files. Name a data file in it, or concatenate '
        f'several with a pattern such as "{path.name}/*.csv".'
    )


def _open_file_table(name: str, version: FileVersion, source: DataSource) -> SourceTable:
    with attach_source_name(name), version.ensure_unchanged():
        metadata = _read_file(DataFile.from_path(version.path), source)
    return SourceTable(
        name, _wrap_with_change_check(metadata, [version]), source, version.get_sha256
    )


def _wrap_with_change_check(
    metadata: TableMetadata, versions: Iterable[FileVersion]
) -> TableMetadata:
    """Make loading from `metadata` raise if a file in `versions` has changed."""

    def load_columns(requested: RequestedColumns) -> RawColumns:
        with ExitStack() as stack:
            for version in versions:
                stack.enter_context(version.ensure_unchanged())
            return metadata.load_columns(requested)

    return replace(metadata, load_columns=load_columns)


def _read_parquet_directory(versions: Mapping[str, FileVersion]) -> TableMetadata:
    from reportgen.data.readers.parquet_dataset import read_parquet_dataset
    from reportgen.data.readers.parquet_feather import ArrowFile

    parts = {}
    for name, version in versions.items():
        with attach_source_name(name), version.ensure_unchanged():
            parts[name] = ArrowFile.from_parquet(DataFile.from_path(version.path)).get_columns()
    return read_parquet_dataset(parts)


def open_frame(frame: pd.DataFrame, source: DataSource, name: str = "data frame") -> OpenTable:
    """Open `frame` as a table called `name`, with the parsing options in `source`."""
    columns = list_frame_columns(frame)
    names = [name for name, _ in columns]
    return _build_table(
        name, names, len(frame), lambda index: convert_series(columns[index][1]), source
    )


def _build_table(
    name: str,
    names: Sequence[str],
    row_count: int,
    get_column: Callable[[int], RawColumn],
    source: DataSource,
) -> OpenTable:
    with attach_source_name(name):
        metadata = build_columnar_metadata(names, row_count, get_column)
    sha256 = cache(lambda: hash_columns(names, get_column))
    return SourceTable(name, metadata, source, sha256)


def _read_file(file: DataFile, source: DataSource) -> TableMetadata:
    """Choose a reader by file signature, then by suffix: many .xls files are tab-separated text."""
    head = file.head
    if not head:
        raise ReportError("The file is empty: it has no data.")
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from reportgen.data.readers.workbook import read_workbook

        return read_workbook(file, source)
    if head.startswith((b"PAR1\x15", b"ARROW1\0")) or file.suffix == ".parquet":
        from reportgen.data.readers.parquet_feather import ArrowFile

        if head.startswith(b"ARROW1"):
            return ArrowFile.from_feather(file).to_metadata()
        return ArrowFile.from_parquet(file).to_metadata()
    by_signature = (
        kind for signature, kind in _STATISTICAL_SIGNATURES.items() if head.startswith(signature)
    )
    if kind := next(by_signature, _STATISTICAL_SUFFIXES.get(file.suffix)):
        from reportgen.data.readers.spss_stata_sas import read_statistical

        return read_statistical(file, source, kind)
    for signature, description in _UNSUPPORTED_SIGNATURES.items():
        if head.startswith(signature) and (signature != b"RDX" or b"\0" in head):
            raise ReportError(f"The file is {description}.")
    stripped_head = b"".join(head[:64].split())
    if file.suffix in (".json", ".jsonl", ".ndjson") or stripped_head.startswith((b'[{"', b'{"')):
        from reportgen.data.readers.json_records import read_json

        return read_json(file, source)
    from reportgen.data.readers.delimited import read_delimited

    return read_delimited(file, source)
