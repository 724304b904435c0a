"""Resolve the century of two-digit years."""

from datetime import date

import numpy as np

from reportgen.arrays import BoolArray
from reportgen.data.raw_column import DatetimeArray, RawColumn
from reportgen.data.types.inference_context import (
    Setting,
    TypeInferenceContext,
    format_setting_hint,
    quote_values,
)

_DEFAULT_FIRST_YEAR, _DEFAULT_LAST_YEAR = 1969, 2044


def resolve_century(
    times: DatetimeArray, is_two_digit: BoolArray, cells: RawColumn, context: TypeInferenceContext
) -> DatetimeArray:
    """Return `times`, one per unique string of `cells`, with two-digit years resolved.

    The entries in the mask `is_two_digit` were parsed as 1969 to 2068. They are shifted to the
    `century` that `context` configures. Without that setting, an ambiguous year is an error.
    """
    if not is_two_digit.any():
        return times
    years = times.astype("M8[Y]").astype(int) + 1970
    if (first_year := context.source.century) is not None:
        months = times.astype("M8[M]")
        year_shifts = np.where(is_two_digit, first_year + (years - first_year) % 100 - years, 0)
        return np.asarray(months + (12 * year_shifts).astype("m8[M]") + (times - months))
    today = date.today()
    is_ambiguous = is_two_digit & (years > _DEFAULT_LAST_YEAR)
    if (years < 2000)[~np.isnat(times)].any():
        is_ambiguous |= is_two_digit & (times.astype("M8[D]") > np.datetime64(today))
    if not is_ambiguous.any():
        context.record_assumption(
            f"two-digit years were read as {_DEFAULT_FIRST_YEAR} to {_DEFAULT_LAST_YEAR}."
        )
        return times
    # Suggest the latest 100-year range that puts none of the ambiguous dates in the future.
    first_year = min(today.year + 1, int(years[is_ambiguous].min())) - 100
    setting: Setting = {("data", "century"): first_year}
    row, text = cells.find_first(is_ambiguous)
    raise context.build_error(
        f"{quote_values([text])} could lie in either century. To read two-digit years as "
        f"{first_year} to {first_year + 99}, add {format_setting_hint(setting)}. Any other first "
        "year is valid too, such as 1900 or 2000.",
        row,
        setting,
    )
