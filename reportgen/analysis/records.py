"""Conversion of arrays, estimates and tests to JSON records, and the JSON encoder."""

from collections.abc import Iterator
from io import BytesIO
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from reportgen.arrays import iter_row_blocks
from reportgen.inference.estimates import EstimateTable, JointTest

Json = dict[str, Any]


class LazyRecords:
    """Records stored as column arrays and built in batches, to limit memory use."""

    def __init__(self, **columns: NDArray[Any] | None) -> None:
        self._columns = columns

    def iter_batches(self) -> Iterator[list[Json]]:
        """Yield the records in batches of consecutive rows."""
        length = max(len(column) for column in self._columns.values() if column is not None)
        for rows in iter_row_blocks(length, len(self._columns)):
            yield build_records(
                **{k: None if v is None else v[rows] for k, v in self._columns.items()}
            )


def encode_json(value: Json) -> bytes:
    """Encode `value` as indented ASCII JSON, with null for NaN and infinity.

    `LazyRecords` are allowed only at the top level, and must not be empty.
    """
    buffer = BytesIO()
    for key, item in value.items():
        buffer.write(b",\n" if buffer.tell() else b"{\n")
        if not isinstance(item, LazyRecords):
            buffer.write(_encode_entry(key, item))
            continue
        for batch_index, batch in enumerate(item.iter_batches()):
            prefix, _, rest = _encode_entry(key, batch).partition(b"[")
            buffer.write(b"," if batch_index else prefix + b"[")
            buffer.write(rest.removesuffix(b"\n  ]"))
        buffer.write(b"\n  ]")
    buffer.write(b"\n}\n")
    return buffer.getvalue()


def _encode_entry(key: str, item: object) -> bytes:
    """Encode `key` and `item` as an object member, without the enclosing braces."""
    encoded = to_json(
        {key: item}, indent=2, ensure_ascii=True, inf_nan_mode="null", fallback=lambda v: v.item()
    )
    return encoded[2:-2]


def build_records(**columns: object) -> list[Json]:
    """Transpose `columns` into one record for each row.

    A value that is not an array, list or tuple is repeated in every record.
    """
    lists = (c.tolist() if isinstance(c, np.ndarray) else c for c in columns.values())
    rows = zip(*(c if isinstance(c, list | tuple) else repeat(c) for c in lists), strict=False)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def get_estimate_columns(estimates: EstimateTable) -> dict[str, NDArray[Any]]:
    """Return the arrays of `estimates` under their JSON keys."""
    return {
        "estimate": estimates.estimate,
        "std_error": estimates.std_error,
        "df": np.where(np.isinf(estimates.df), np.nan, estimates.df),
        f"{estimates.statistic_symbol}_value": estimates.statistic,
        "p_value": estimates.p_value,
        "ci_low": estimates.ci_low,
        "ci_high": estimates.ci_high,
    }


def serialize_test(test: JointTest | None) -> Json:
    """Serialise the df, statistic and p-value of `test`. Each is None if `test` is None."""
    if test is None:
        return dict.fromkeys(("df", "f_value", "p_value"))
    denominator = {} if test.df_error is None else {"df_denominator": test.df_error}
    return {
        "df": test.df,
        **denominator,
        test.statistic_key: test.statistic,
        "p_value": test.p_value,
    }
