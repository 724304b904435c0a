"""Read JSON: a list of records, JSON Lines, or the column layouts that pandas writes."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from reportgen.config.sources import DataSource
from reportgen.data import limits
from reportgen.data.raw_column import from_values, to_text
from reportgen.data.readers.files import DataFile
from reportgen.data.readers.text import TextFile
from reportgen.data.table import TableMetadata, build_columnar_metadata
from reportgen.data.types.inference_context import quote_values
from reportgen.errors import ReportError

Columns = list[tuple[str, list[Any]]]
_VALUE_SEPARATOR = re.compile(r"[\s\x1e\ufeff]*")


def read_json(file: DataFile, source: DataSource) -> TableMetadata:
    """Parse `file` as a JSON table, in the encoding that `source` specifies or a detected one."""
    limits.check_bytes(file.size, limits.MAX_DOCUMENT_BYTES)
    text = TextFile.from_file(file, source.encoding)
    with file.open() as stream, text.translate_decode_errors():
        content = stream.read().decode(text.encoding)
    duplicate_keys: set[str] = set()
    notices = [text.notice] if text.notice else []
    try:
        values = list(_iter_json_values(content, duplicate_keys))
        columns = _extract_columns(values[0] if len(values) == 1 else values, notices)
    except json.JSONDecodeError as error:
        problem = f"This is not valid JSON: {error.msg} at column {error.colno}. Correct the file."
        raise ReportError(problem, line=error.lineno) from None
    except (RecursionError, ValueError):
        raise ReportError(
            "The JSON is nested too deeply, or has a number with too many digits."
        ) from None
    if not columns:
        raise ReportError("The file is empty: it has no data.")
    columns += [column for column in columns if column[0].rpartition(".")[2] in duplicate_keys]
    names = [name for name, _ in columns]
    metadata = build_columnar_metadata(
        names, len(columns[0][1]), lambda index: from_values(columns[index][1])
    )
    return replace(metadata, notices=notices, hint=text.notice)


def _iter_json_values(content: str, duplicate_keys: set[str]) -> Iterator[Any]:
    def build_record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        record = {key.strip(): value for key, value in pairs}
        if len(record) < len(pairs):
            counts = Counter(key.strip() for key, _ in pairs)
            duplicate_keys.update(key for key, count in counts.items() if count > 1)
        return record

    decoder, position = json.JSONDecoder(object_pairs_hook=build_record), 0
    length = len(content)
    while (separator := _VALUE_SEPARATOR.match(content, position)) and separator.end() < length:
        value, position = decoder.raw_decode(content, separator.end())
        yield value


def _is_list_of(value: object, item_type: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, item_type) for v in value)


def _extract_columns(value: Any, notices: list[str]) -> Columns:
    if isinstance(value, list):
        items = [item for item in value if item is not None]
        if _is_list_of(items, list) and _is_list_of(items[0], str):
            return _from_rows(items[0], items[1:])
        if not items or _is_list_of(items, dict):
            return _from_records(items)
    elif isinstance(value, dict):
        if _is_list_of(value.get("data"), list) and isinstance(value.get("columns"), list):
            return _from_rows(value["columns"], value["data"])
        tables = {key: inner for key, inner in value.items() if _is_list_of(inner, dict)}
        if len(tables) > 1 and "data" not in tables:
            raise ReportError(
                f"The file holds several tables, {quote_values(tables)}. Keep only one."
            )
        if tables:
            key = "data" if "data" in tables else next(iter(tables))
            notices.append(f"The records were read from the list under {quote_values([key])}.")
            return _from_records(tables[key])
        return _from_mapping(value, notices)
    raise ReportError('The JSON is not a table. Write a list of records, such as [{"x": 1}].')


def _from_mapping(value: dict[str, Any], notices: list[str]) -> Columns:
    inner = list(value.values())
    if _is_list_of(inner, list):
        if len(set(map(len, inner))) > 1:
            raise ReportError(
                "The JSON's columns differ in length. Write null for a missing value."
            )
        return list(value.items())
    if isinstance(value.get("data"), dict):
        return _extract_columns(value["data"], notices)
    if not _is_list_of(inner, dict):
        return _from_records([value])
    keys = list(dict.fromkeys(key for column in inner for key in column))
    inner_keys_are_rows = all(map(str.isdecimal, keys)) or len(keys) > len(inner)
    if all(map(str.isdecimal, value)) or not inner_keys_are_rows:
        return _from_records(inner)
    limits.check_shape(len(keys), len(inner), limits.MAX_DOCUMENT_CELLS)
    return [(name, [column.get(key) for key in keys]) for name, column in value.items()]


def _from_rows(names: list[Any], rows: list[list[Any]]) -> Columns:
    for number, row in enumerate(rows, 1):
        if len(row) != len(names):
            raise ReportError(
                f"Row {number} has {len(row)} values, but there are {len(names)} names. Correct it."
            )
    return [(to_text(name), [row[index] for row in rows]) for index, name in enumerate(names)]


def _flatten_record(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten_record(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _from_records(records: list[dict[str, Any]]) -> Columns:
    flat = [dict(_flatten_record(r)) if dict in map(type, r.values()) else r for r in records if r]
    names = list(dict.fromkeys(key for record in flat for key in record))
    limits.check_shape(len(flat), len(names), limits.MAX_DOCUMENT_CELLS)
    return [(name, [record.get(name) for record in flat]) for name in names]
