"""Read a pandas data frame."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from reportgen.data.raw_column import RawColumn, from_arrow, from_values, to_text


def convert_series(series: "pd.Series[Any] | pd.Index[Any]") -> RawColumn:
    """Convert `series`, of any dtype, to a raw column."""
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        levels = convert_series(dtype.categories).to_strings()
        names = pa.array([levels.get_string(i) for i in range(levels.size)], pa.string())
        codes = pd.Categorical(series).codes
        indices = pa.array(codes, mask=codes < 0)
        return from_arrow(pa.DictionaryArray.from_arrays(indices, names, ordered=dtype.ordered))
    if isinstance(dtype, pd.PeriodDtype):
        return convert_series(pd.PeriodIndex(series).to_timestamp())
    if dtype.kind != "O" or isinstance(dtype, pd.StringDtype | pd.ArrowDtype):
        try:
            return from_arrow(pa.array(series))
        except (pa.ArrowException, TypeError):
            pass
    missing = np.asarray(series.isna()).tolist()
    return from_values(
        [None if is_missing else v for v, is_missing in zip(series.tolist(), missing, strict=True)]
    )


def list_frame_columns(frame: pd.DataFrame) -> list[tuple[str, "pd.Series[Any] | pd.Index[Any]"]]:
    """Return (name, values) for the named index levels of `frame`, then for its columns."""
    columns = [(_format_name(name), frame.iloc[:, i]) for i, name in enumerate(frame.columns)]
    column_names = {name for name, _ in columns}
    index = [
        (_format_name(name), frame.index.get_level_values(i))
        for i, name in enumerate(frame.index.names)
        if name is not None and _format_name(name) not in column_names
    ]
    return [*index, *columns]


def _format_name(name: object) -> str:
    parts = name if isinstance(name, tuple) else (name,)
    return " ".join(filter(None, map(to_text, parts)))
