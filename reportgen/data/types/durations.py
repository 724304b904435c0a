"""Read durations and times of day as seconds."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen.arrays import FloatArray
from reportgen.data.dataset import NumericColumn
from reportgen.data.raw_column import RawColumn, StringArray, to_bool_array
from reportgen.data.types.inference_context import TypeInferenceContext, quote_values

# Python, pandas and PostgreSQL write a number of days before the time.
_DURATION = (
    r"^(?:(?P<days>-?[0-9]{1,9}) days?,? \+?)?(?P<sign>[-−]?)(?P<hours>[0-9]{1,9})"
    r":(?P<minutes>[0-5][0-9]):(?P<seconds>[0-5][0-9](?:[.,][0-9]+)?)"
    r"(?: ?(?P<meridiem>[AaPp])[Mm])?$"
)
_SAMPLE_SIZE = 200


def is_duration_column(cells: RawColumn) -> bool:
    """Return whether `cells` are stored as durations, or a sample of them is mostly h:mm:ss."""
    strings = cells.unique_strings[:_SAMPLE_SIZE].to_pylist()
    without_seconds = [string for string in strings if re.match(r"\d+:\d\d$", string)]
    with_seconds = [string for string in strings if re.match(_DURATION, string)]
    return cells.is_duration or (
        bool(with_seconds) and 2 * len(with_seconds + without_seconds) >= len(strings)
    )


def parse_durations(strings: StringArray) -> FloatArray:
    """Parse `strings` as seconds, with NaN for a string that is not a duration."""
    is_duration = to_bool_array(pc.match_substring_regex(strings, _DURATION))
    parts = pc.extract_regex(strings.filter(is_duration), _DURATION)

    def parse_field(name: str) -> FloatArray:
        text = pc.replace_substring(parts.field(name), ",", ".")
        return np.asarray(pc.if_else(pc.equal(text, ""), "0", text).cast(pa.float64()))

    meridiem = np.asarray(pc.utf8_lower(parts.field("meridiem")).to_numpy(zero_copy_only=False))
    hours = parse_field("hours")
    hours = np.where(meridiem == "", hours, hours % 12 + np.where(meridiem == "p", 12, 0))
    time_seconds = (hours * 60 + parse_field("minutes")) * 60 + parse_field("seconds")
    sign = np.where(to_bool_array(pc.equal(parts.field("sign"), "")), 1, -1)
    seconds = np.full(len(strings), np.nan)
    seconds[is_duration] = parse_field("days") * 86_400 + sign * time_seconds
    return seconds


def parse_duration(text: str) -> float:
    """Parse `text` as seconds, or return NaN if it is not a duration."""
    return float(parse_durations(pa.array([text]))[0])


def read_durations(cells: RawColumn, context: TypeInferenceContext) -> NumericColumn:
    """Read `cells` as seconds, and record that assumption in `context`."""
    stored = cells.numbers if cells.is_duration else None
    cells = cells if cells.is_duration else cells.to_strings()
    seconds_by_string = parse_durations(cells.unique_strings)
    if np.isnan(seconds_by_string).any():
        row, string = cells.find_first(np.isnan(seconds_by_string))
        raise context.build_error(
            f"{quote_values([string])} is not written as h:mm:ss, as the other times are. Correct "
            "the cell, or list it under missing.",
            row,
        )
    values = cells.broadcast_to_rows(seconds_by_string, np.nan)
    context.record_assumption("times were counted in seconds.")
    values = values if stored is None else np.where(np.isnan(values), stored, values)
    return NumericColumn(values, "Times, in seconds", cells.label, "s", is_duration=True)
