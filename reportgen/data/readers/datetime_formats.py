"""Stata, SPSS and SAS dates and times: numbers that only their display format identifies."""

import re
from dataclasses import replace

import numpy as np

from reportgen.data.raw_column import RawColumn

_SECONDS_PER_DAY = 86_400
_EPOCHS = {"Stata": "1960-01-01", "SAS": "1960-01-01", "SPSS": "1582-10-14"}
# Entries are (pattern, seconds per unit, is a date). The first match applies.
_FORMATS = {
    "Stata": (
        (r"%-?t?d.*", _SECONDS_PER_DAY, True),
        (r"%-?t[cC][Hh][HhMmSsAaPp:._!]*", 0.001, False),
        (r"%-?t[cC].*", 0.001, True),
    ),
    "SPSS": (
        (r"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)[\d.]*", 1, True),
        (r"[DM]?TIME[\d.]*", 1, False),
    ),
    "SAS": (
        (r"(DATETIME|DATEAMPM|MDYAMPM|DT[A-Z]+|NLDATM[A-Z]*|(IS|[BE])8601D[TNZX])[\d.]*", 1, True),
        (r"(TIME|TIMEAMPM|TOD|HHMM|MMSS|NLTIME|(IS|[BE])8601(TM|TZ|LZ))[\d.]*", 1, False),
        (
            r"(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|JULIAN"
            r"|(WEEK|WORD)DAT[EX]|NLDATE[A-Z]*|EURDF(DD|DE|MY|WDX|WKX)|(IS|[BE])8601DA)[\d.]*",
            _SECONDS_PER_DAY,
            True,
        ),
    ),
}
_MAX_SECONDS = 1e12  # beyond any real date; clipping prevents overflow


def apply_datetime_format(column: RawColumn, display_format: str, program: str) -> RawColumn:
    """Convert `column` to dates or durations if `display_format` denotes one in `program`."""
    normalized = display_format if program == "Stata" else display_format.upper()
    match = next((entry for entry in _FORMATS[program] if re.fullmatch(entry[0], normalized)), None)
    if match is None or column.numbers is None:
        return column
    _, unit, is_date = match
    seconds = np.clip(column.numbers, -_MAX_SECONDS / unit, _MAX_SECONDS / unit) * unit
    if not is_date:
        return replace(column, numbers=np.round(seconds, 6), is_duration=True, is_float32=False)
    integer_seconds = np.floor(seconds)
    milliseconds = np.rint((seconds - integer_seconds) * 1e3)
    offsets = integer_seconds.astype("m8[s]") + milliseconds.astype("m8[ms]")
    return RawColumn(column.size, dates=np.datetime64(_EPOCHS[program], "us") + offsets)
