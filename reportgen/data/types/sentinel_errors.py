"""The error that lists the suspected missing-value codes of every column, and how to resolve it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from reportgen.arrays import BoolArray, IntArray
from reportgen.config.sources import DataSource
from reportgen.data.dataset import CategoricalColumn, Column, ColumnSpec, NumericColumn
from reportgen.data.raw_column import format_number_label
from reportgen.data.types.inference_context import Setting, format_setting_hint, quote_values
from reportgen.data.types.near_duplicate_levels import MAX_LEVELS_IN_HINT
from reportgen.data.types.sentinel_values import merge_missing_codes
from reportgen.errors import ConfigKey, ReportError
from reportgen.formatting import format_count, format_list


class _Sentinels(NamedTuple):
    """A column's suspected `codes`, their `description`, and the mask `rows` that holds them.

    `valid_keys` are the keys under the column's name that declare every code a real value.
    """

    codes: list[str]
    description: str
    rows: BoolArray
    valid_keys: dict[str, object]


def check_sentinel_values(
    columns: Mapping[str, Column],
    specs: Mapping[str, ColumnSpec],
    source: DataSource,
    selections: Sequence[IntArray | slice] = (slice(None),),
) -> None:
    """Raise one `ReportError` that lists the suspected missing-value codes in all `columns`.

    Each of `selections` has the row indices of one model, and codes in other rows are ignored.
    `specs` and `source` are used to suggest the settings that resolve the error.
    """
    messages = []
    setting: dict[ConfigKey, object] = {}
    accepting_setting: dict[ConfigKey, object] = {}
    for name, column in columns.items():
        if not column.suspected_sentinels:
            continue
        spec = specs[name]
        declared = merge_missing_codes(source, spec).missing
        if isinstance(column, NumericColumn):
            sentinels = _describe_numbers(column, declared)
        else:
            sentinels = _describe_levels(column, declared)
        # If `where` selects only those rows, the user already knows about the code.
        masks = (sentinels.rows[rows] for rows in selections)
        if row_count := max((int(mask.sum()) for mask in masks if not mask.all()), default=0):
            codes = [*(spec.missing or ()), *sentinels.codes]
            missing_setting: Setting = {("variables", name, "missing"): codes}
            valid_setting: Setting = {
                ("variables", name, key): value for key, value in sentinels.valid_keys.items()
            }
            messages.append(
                _format_message(name, sentinels, row_count, missing_setting, valid_setting)
            )
            accepting_setting |= valid_setting
            setting |= missing_setting
    if messages:
        raise ReportError("\n".join(messages), setting=setting, accepting_setting=accepting_setting)


def _describe_numbers(column: NumericColumn, declared: Sequence[str]) -> _Sentinels:
    labels = {format_number_label(code): text for code, text in column.suspected_sentinels.items()}
    descriptions = [f'{code} ("{text}")' if text else code for code, text in labels.items()]
    valid_keys: dict[str, object] = {"missing": list(declared)}
    if declared:
        valid_keys["type"] = "numeric"
    rows = np.isin(column.values, list(column.suspected_sentinels))
    return _Sentinels(
        list(labels), format_list(descriptions, max_items=len(labels)), rows, valid_keys
    )


def _describe_levels(column: CategoricalColumn, declared: Sequence[str]) -> _Sentinels:
    codes = list(column.suspected_sentinels)
    valid_keys: dict[str, object] = {"levels": list(column.levels)}
    if len(column.levels) > MAX_LEVELS_IN_HINT:
        # An empty `missing` list would also make NA a level.
        valid_keys = {"missing": list(declared) or ["NA"], "type": "categorical"}
    rows = np.isin(column.codes, [column.levels.index(code) for code in codes])
    description = format_list([quote_values([code]) for code in codes], max_items=len(codes))
    return _Sentinels(codes, description, rows, valid_keys)


def _format_message(
    name: str,
    sentinels: _Sentinels,
    row_count: int,
    missing_setting: Setting,
    valid_setting: Setting,
) -> str:
    noun, subject = ("codes", "they are") if len(sentinels.codes) > 1 else ("a code", "it is")
    return (
        f'Column "{name}": {sentinels.description}, in {format_count(row_count, "row")}, may be '
        f"{noun} for no answer. If {subject} missing, add {format_setting_hint(missing_setting)}. "
        f"If {subject} real, add {format_setting_hint(valid_setting)}."
    )
