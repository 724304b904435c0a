"""Read a date column, which enters a model as days since its earliest date."""

import re
from dataclasses import replace
from datetime import date, datetime
from typing import Self

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from reportgen.arrays import BoolArray, IntArray
from reportgen.data.dataset import NumericColumn
from reportgen.data.raw_column import DatetimeArray, RawColumn
from reportgen.data.types.date_formats import (
    DATE_AND_TIME,
    DAY_FIRST,
    MONTH_FIRST,
    YEAR_FIRST,
    has_two_digit_year,
    is_date,
    is_month_and_number,
    is_year_range,
    parse_date_candidates,
    parse_time_of_day,
)
from reportgen.data.types.inference_context import (
    Setting,
    TypeInferenceContext,
    format_setting_hint,
    quote_values,
)
from reportgen.data.types.two_digit_years import resolve_century
from reportgen.immutable import immutable

_NAT = np.datetime64("NaT", "us")
_MIN_TIME, _MAX_TIME = np.datetime64(datetime.min), np.datetime64(datetime.max)
_ORDER_NAMES = {DAY_FIRST: "day first", MONTH_FIRST: "month first", YEAR_FIRST: "year first"}
_SPREADSHEET_EPOCH = np.datetime64("1899-12-30", "us")
_SERIAL_DATE_RANGE = (10_000, 80_000)
_SAMPLE_SIZE = 200


def is_date_column(cells: RawColumn, context: TypeInferenceContext) -> bool:
    """Return whether at least half of a sample of `cells` are dates.

    Any `date_format` in `context` counts as a recognised format.
    """
    if cells.dates is not None:
        # A spreadsheet may convert a few numbers to dates, such as 1.5 to 1 May.
        number_count = 0 if cells.numbers is None else np.count_nonzero(~np.isnan(cells.numbers))
        return bool(np.count_nonzero(~np.isnat(cells.dates)) >= number_count)
    if cells.numbers is not None and not len(cells.unique_strings):
        return _has_compact_dates(cells, context)
    sample = replace(cells, unique_strings=cells.unique_strings[:_SAMPLE_SIZE])
    strings = sample.unique_strings.to_pylist()
    are_year_ranges = len(strings) > 1 and all(map(is_year_range, strings))
    is_date_string = np.zeros(len(strings), bool)
    if not are_year_ranges:
        is_date_string[:] = [is_date(text) or is_month_and_number(text) for text in strings]
    if context.source.date_format:
        is_date_string |= ~np.isnat(_parse_with_format(sample, context))
    return 2 * int(is_date_string.sum()) >= max(len(is_date_string), 1)


def _has_compact_dates(cells: RawColumn, context: TypeInferenceContext) -> bool:
    """Return whether the numbers in `cells` match a configured `date_format` such as %Y%m%d."""
    if not re.fullmatch(r"(%[Ymd]){3}", context.source.date_format or ""):
        return False
    sample = cells.take(slice(_SAMPLE_SIZE)).to_strings()
    strings = sample.unique_strings.to_pylist()
    # A date that is stored as a number has lost any leading zero.
    if not strings or any(len(string) not in (7, 8) for string in strings):
        return False
    return not np.isnat(_parse_with_format(sample, context)).any()


def read_dates(cells: RawColumn, context: TypeInferenceContext) -> NumericColumn:
    """Read `cells` as days since the origin in `context`, or else since the earliest date."""
    if cells.dates is None and (serial := _try_read_serial_dates(cells, context)) is not None:
        return _to_day_counts(serial, cells, context)
    stored = cells.dates
    cells = replace(cells, dates=None).to_strings()
    times = cells.broadcast_to_rows(_parse_strings(cells, stored, context), _NAT)
    if stored is not None:
        times = np.where(np.isnat(times), stored, times)
    return _to_day_counts(times, cells, context)


def _to_day_counts(
    times: DatetimeArray, cells: RawColumn, context: TypeInferenceContext
) -> NumericColumn:
    present = times[~np.isnat(times)]
    if not len(present):
        return NumericColumn(np.full(cells.size, np.nan), "Dates", cells.label)
    if (outside := (times < _MIN_TIME) | (times > _MAX_TIME)).any():
        raise context.build_cells_error(
            "the date lies outside the years 1 to 9999. Correct it.", outside
        )
    origin = context.spec.origin or present.min().item()
    description = f"days since {origin.isoformat(' ').removesuffix(' 00:00:00')}"
    if context.spec.origin is None:
        context.record_assumption(f"dates were counted as {description}.")
    days = (times - np.datetime64(origin, "us")) / np.timedelta64(1, "D")
    return NumericColumn(days, f"Dates, as {description}", cells.label, origin=origin)


def _try_read_serial_dates(cells: RawColumn, context: TypeInferenceContext) -> DatetimeArray | None:
    """Read `cells` as spreadsheet serial dates, or return None if they are not."""
    days = cells.numbers
    if days is None or len(cells.unique_strings):
        return None
    is_compact = re.fullmatch(r"(%[a-zA-Z])+", context.source.date_format or "")
    if is_compact or (days < _SERIAL_DATE_RANGE[0]).any() or (days > _SERIAL_DATE_RANGE[1]).any():
        return None
    context.record_assumption("numbers were read as a spreadsheet's day numbers.")
    return np.asarray(_SPREADSHEET_EPOCH + np.rint(days * 86_400).astype("m8[s]"))


def _parse_with_format(
    cells: RawColumn, context: TypeInferenceContext, date_format: str = ""
) -> DatetimeArray:
    date_format = date_format or context.source.date_format or ""
    strings = cells.unique_strings.to_pylist()
    if re.fullmatch(r"%[dm]%[dm]%Y", date_format):
        strings = [string.zfill(8) for string in strings]
    try:
        if "%" not in date_format:
            raise ValueError(date_format)
        times = pd.to_datetime(strings, format=date_format, errors="coerce", utc=True)
    except (ValueError, re.error):
        raise context.build_error(
            f"date_format {quote_values([date_format])} is not a format. Write it with %d, %m "
            'and %Y, such as "%d/%m/%Y".'
        ) from None
    # pandas parses "now" and "today" as the current time, whatever the format.
    naive_times = times.tz_localize(None).to_numpy().astype("M8[us]")
    return np.where(cells.isin(["now", "today"]), _NAT, naive_times)


def _parse_strings(
    cells: RawColumn, stored: DatetimeArray | None, context: TypeInferenceContext
) -> DatetimeArray:
    if not len(cells.unique_strings):
        return np.zeros(0, "M8[us]")
    is_compact = pc.all(pc.match_substring_regex(cells.unique_strings, r"^(19|20)\d{6}$")).as_py()
    date_formats = [context.source.date_format] if context.source.date_format else []
    if is_compact:
        date_formats.append("%Y%m%d")
    # `date_format` applies to the whole file, so it is ignored in a column where nothing matches.
    for date_format in date_formats:
        times = _parse_with_format(cells, context, date_format)
        # A spreadsheet writes midnight without its time.
        if np.isnat(times).any() and (date_part := re.match(r"(%.+?)[ T]%[HI]", date_format)):
            times = np.where(
                np.isnat(times), _parse_with_format(cells, context, date_part[1]), times
            )
        if (is_unparsed := np.isnat(times)).all():
            continue
        times = resolve_century(times, ~is_unparsed & ("%y" in date_format), cells, context)
        if not is_unparsed.any():
            return times
        # Other dates in the column may be in a form that needs no format, such as 2024-01-03.
        remaining = cells.drop_strings(~is_unparsed)
        timestamps = _SplitTimestamps.from_cells(remaining)
        is_ambiguous = ~timestamps.is_unambiguous()
        if is_ambiguous.any():
            expected = f'a date in the format "{date_format}"'
            raise _build_invalid_date_error(remaining, is_ambiguous, expected, context)
        times[is_unparsed] = timestamps.to_times(remaining, None, context)
        return times
    return _SplitTimestamps.from_cells(cells).to_times(cells, stored, context)


def _build_invalid_date_error(
    cells: RawColumn, is_invalid: BoolArray, expected: str, context: TypeInferenceContext
) -> Exception:
    row, string = cells.find_first(is_invalid)
    if is_month_and_number(string) and not context.source.date_format:
        date_format = re.sub(r"[^\W\d]+", lambda name: "%b" if len(name[0]) == 3 else "%B", string)
        year_format, day_format = (re.sub(r"\d+", field, date_format) for field in ("%y", "%d"))
        setting: Setting = {("data", "date_format"): year_format}
        return context.build_error(
            f"the number in {quote_values([string])} could be a year or a day. For a year, add "
            f'{format_setting_hint(setting)}. For a day, use "{day_format}" instead.',
            row,
            setting,
        )
    return context.build_cells_error(
        f"{quote_values([string])} is not {expected}. Correct the cell, list it under missing, or "
        'set date_format under data, such as "%d/%m/%Y".',
        cells.to_row_mask(is_invalid),
    )


@immutable
class _SplitTimestamps:
    """Timestamp strings split into dates and times of day, so that each is parsed only once.

    `date_indices` and `time_indices` map each string to its entry in the lists.
    """

    date_strings: list[str]
    date_candidates: list[dict[str, date]]
    date_indices: IntArray
    times_of_day: list[tuple[float, bool] | None]
    time_indices: IntArray

    @classmethod
    def from_cells(cls, cells: RawColumn) -> Self:
        """Split and parse the unique strings of `cells`."""
        parts = pc.extract_regex(cells.unique_strings, DATE_AND_TIME)
        dates, times = (parts.field(name).dictionary_encode() for name in ("day", "clock"))
        texts = dates.dictionary.to_pylist()
        return cls(
            texts,
            [parse_date_candidates(text) for text in texts],
            dates.indices.to_numpy(),
            [parse_time_of_day(text) for text in times.dictionary.to_pylist()],
            times.indices.to_numpy(),
        )

    def _broadcast_to_strings(self, flag_by_date: list[bool]) -> BoolArray:
        return np.array(flag_by_date, bool)[self.date_indices]

    def is_unambiguous(self) -> BoolArray:
        """Return a mask of the strings that give the same date under every field order."""
        return self._broadcast_to_strings(
            [len(day) == 3 and len(set(day.values())) == 1 for day in self.date_candidates]
        )

    def to_times(
        self, cells: RawColumn, stored: DatetimeArray | None, context: TypeInferenceContext
    ) -> DatetimeArray:
        """Return a timestamp for each unique string of `cells`, inferring the field order.

        `stored` has the cells that the source stores as dates, and `context` records assumptions.
        """
        has_invalid_date = self._broadcast_to_strings([not day for day in self.date_candidates])
        is_invalid_time = np.array([time_of_day is None for time_of_day in self.times_of_day])
        is_invalid = has_invalid_date | is_invalid_time[self.time_indices]
        if is_invalid.any():
            raise _build_invalid_date_error(cells, is_invalid, "a date", context)
        times_of_day = np.array(self.times_of_day)[self.time_indices]
        has_zone = times_of_day[:, 1] > 0
        if has_zone.any():
            if not has_zone.all():
                raise _build_invalid_date_error(
                    cells, ~has_zone, "a time with a zone, as others are", context
                )
            context.record_assumption("times were converted to UTC.")
        order = self._infer_order(cells, context)
        if stored is not None and not self.is_unambiguous().all():
            _, example = cells.find_first(~self.is_unambiguous())
            _check_partial_conversion(stored, _infer_format(example, order), context)
        days = np.array([day[order] for day in self.date_candidates], "M8[us]")[self.date_indices]
        is_two_digit = self._broadcast_to_strings(
            [has_two_digit_year(text) for text in self.date_strings]
        )
        days = resolve_century(days, is_two_digit, cells, context)
        return np.asarray(days + np.rint(times_of_day[:, 0] * 1e6).astype("m8[us]"))

    def _infer_order(self, cells: RawColumn, context: TypeInferenceContext) -> str:
        dates_by_order = {
            order: [day[order] for day in self.date_candidates]
            for order in _ORDER_NAMES
            if all(order in day for day in self.date_candidates)
        }
        if not dates_by_order:
            majority_order = max(
                _ORDER_NAMES, key=lambda order: sum(order in day for day in self.date_candidates)
            )
            is_inconsistent = self._broadcast_to_strings(
                [majority_order not in day for day in self.date_candidates]
            )
            expected = f"a date with the {_ORDER_NAMES[majority_order]}, as the others are"
            raise _build_invalid_date_error(cells, is_inconsistent, expected, context)
        spans = {order: max(days) - min(days) for order, days in dates_by_order.items()}
        # 14/01/24 could also be 24 January 2014. Reject that order if it widens the date range.
        if YEAR_FIRST in spans and spans[YEAR_FIRST] > 2 * min(spans.values()):
            del dates_by_order[YEAR_FIRST]
        order, *other_orders = dates_by_order
        for other_order in other_orders:
            if dates_by_order[other_order] != dates_by_order[order]:
                raise self._build_ambiguous_order_error(order, other_order, cells, context)
        if not self.is_unambiguous().all():
            context.record_assumption(f"dates were read with the {_ORDER_NAMES[order]}.")
        return order

    def _build_ambiguous_order_error(
        self, order: str, other_order: str, cells: RawColumn, context: TypeInferenceContext
    ) -> Exception:
        differs = [day[order] != day[other_order] for day in self.date_candidates]
        row, string = cells.find_first(self._broadcast_to_strings(differs))
        likelier_order = min(order, other_order, key=self._compute_max_gap_ratio)
        return context.build_error(
            f"{quote_values([string])} could have the {_ORDER_NAMES[order]} or the "
            f"{_ORDER_NAMES[other_order]}. Under data, set date_format to "
            f'"{_infer_format(string, order)}" or "{_infer_format(string, other_order)}".',
            row,
            {("data", "date_format"): _infer_format(string, likelier_order)},
        )

    def _compute_max_gap_ratio(self, order: str) -> int:
        """Return the largest gap between timestamps under `order`, divided by the median gap.

        A regular series that is parsed in the wrong field order has large gaps.
        """
        days = np.array([day[order] for day in self.date_candidates], "M8[s]").astype(float)
        times = days[self.date_indices] + np.array(self.times_of_day)[self.time_indices, 0]
        steps = np.diff(np.unique(times))
        return round(steps.max() / np.median(steps)) if len(steps) else 0


def _check_partial_conversion(
    stored: DatetimeArray, date_format: str, context: TypeInferenceContext
) -> None:
    """Raise if a spreadsheet may have swapped the day and month of the `stored` dates.

    With the wrong locale, it converts the dates whose day is 12 or less and leaves the rest as
    text.
    """
    present = stored[~np.isnat(stored)]
    if (present.astype("M8[D]") - present.astype("M8[M]") < np.timedelta64(12, "D")).all():
        raise context.build_error(
            "some dates are text and the rest all fall in the first 12 days of a month, so a "
            "spreadsheet may have swapped their day and month. Import the dates again, or check "
            f"them and add {format_setting_hint({('data', 'date_format'): date_format})}."
        )


def _infer_format(string: str, order: str) -> str:
    """Return the `date_format` that parses `string`, such as 01/02/2024 10:30, in `order`."""
    day, *time_parts = re.split(r"(?<=\d)(?=[ T]\d+:)", string, maxsplit=1)
    fields = iter(order.replace("y", "y" if has_two_digit_year(day) else "Y"))
    date_format = re.sub(r"\d+", lambda _: f"%{next(fields, 'd')}", day)
    if not time_parts:
        return date_format
    time_text = re.sub(r"(?i)[ap]m", "%p", time_parts[0])
    fields = iter("IMSf" if "%p" in time_text else "HMSf")
    return date_format + re.sub(r"\d+", lambda _: f"%{next(fields, 'f')}", time_text)
