"""Recognise and parse the common text formats of dates and times of day."""

import re
from datetime import date
from functools import lru_cache

DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "dmy", "mdy", "ymd"
_MONTH_NAMES = (
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
MONTH_NUMBERS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"
}
_MONTH_NAME = r"[^\W\d_]{3,10}\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th|er|\.)?"
_YEAR = r"(?P<y>\d{4}|\d\d)"
_FIXED_ORDER_PATTERNS = [
    re.compile(_WEEKDAY + pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<y>\d{4})([-/.]) ?(?P<m>\d\d?)\2 ?(?P<d>\d\d?)\.?",
        r"(?P<y>\d{4})[-/M](?P<m>\d\d)",
        r"(?P<m>\d\d?)/(?P<y>(?:19|20)\d\d)",
        r"(?P<y>\d{4})[年년] ?(?P<m>\d\d?)[月월] ?(?:(?P<d>\d\d?)[日일])?",
        rf"{_DAY}(?: de |[-/ ])?(?P<m>{_MONTH_NAME})(?: de |, |[-/ ])?{_YEAR}",
        rf"(?P<m>{_MONTH_NAME})[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}",
        rf"(?P<y>\d{{4}})[-/ ](?P<m>{_MONTH_NAME})(?:[-/ ](?P<d>\d\d?))?",
        rf"(?P<m>{_MONTH_NAME})[-/ ](?P<y>\d{{4}})",
    )
]
# With dots and a two-digit year, the fields must be padded (03.01.24): 1.2.10 is a version.
_AMBIGUOUS_ORDER_PATTERN = re.compile(
    _WEEKDAY + r"(?!\d\.\d+\.\d\d$|\d+\.\d\.\d\d$)(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)",
    re.IGNORECASE,
)
# This must be valid both in Arrow's regular expressions (RE2) and in Python's.
DATE_AND_TIME = r"(?s)^(?P<day>.*?)(?:(?:T|,? +|:)(?P<clock>[0-9][0-9]?:[0-9][0-9].*))?$"
_DATE_AND_TIME = re.compile(DATE_AND_TIME)
_TIME_OF_DAY = re.compile(
    r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?\s?(?:([ap])\.?m\.?)?"
    r" ?(?P<zone>(?:Z|UTC|GMT)?(?:([-+−])(\d\d):?(\d\d)?)?)",
    re.IGNORECASE,
)
# The last two-digit year that is parsed as 20xx, as in strptime.
_CENTURY_PIVOT = 68


def _build_date(year: str, month: str, day: str | None) -> date | None:
    full_year = int(year)
    if len(year) <= 2:
        full_year += 2000 if full_year <= _CENTURY_PIVOT else 1900
    month_number = (
        int(month) if month.isdecimal() else MONTH_NUMBERS.get(month.casefold().rstrip("."), 0)
    )
    try:
        return date(full_year, month_number, int(day or 1))
    except ValueError:
        return None


@lru_cache(maxsize=2**12)
def parse_date_candidates(text: str) -> dict[str, date]:
    """Map each field order (dmy, mdy, ymd) under which `text` is a valid date to that date."""
    if len(text) > 40:
        return {}
    if parts := _AMBIGUOUS_ORDER_PATTERN.fullmatch(text):
        a, _, b, c = parts.groups()
        candidates = {DAY_FIRST: _build_date(c, b, a), MONTH_FIRST: _build_date(c, a, b)}
        if len(a) == len(c) == 2:
            candidates[YEAR_FIRST] = _build_date(a, b, c)
        return {order: day for order, day in candidates.items() if day}
    for pattern in _FIXED_ORDER_PATTERNS:
        parts = pattern.fullmatch(text)
        if parts and (day := _build_date(parts["y"], parts["m"], parts.groupdict().get("d"))):
            return dict.fromkeys((DAY_FIRST, MONTH_FIRST, YEAR_FIRST), day)
    return {}


def is_month_and_number(text: str) -> bool:
    """Return whether `text` is like Jan-24, where the number could be a day or a year."""
    parts = re.fullmatch(rf"({_MONTH_NAME})[-/ ]\d\d|\d\d?-({_MONTH_NAME})", text)
    return bool(parts and (parts[1] or parts[2]).casefold().rstrip(".") in MONTH_NUMBERS)


def is_year_range(text: str) -> bool:
    """Return whether `text` is like 2011-12, which can be two consecutive years or a month."""
    parts = re.fullmatch(r"(\d{4})[-/](\d\d)", text)
    return bool(parts and (int(parts[1]) + 1) % 100 == int(parts[2]))


def has_two_digit_year(text: str) -> bool:
    """Return whether the date `text` lacks a four-digit year."""
    return not re.search(r"\d{4}", text)


def parse_time_of_day(text: str) -> tuple[float, bool] | None:
    """Parse `text` as (seconds after midnight, has time zone), or return None if it is invalid.

    A time with a zone is converted to UTC. Empty text is midnight.
    """
    if not text:
        return 0, False
    if not (parts := _TIME_OF_DAY.fullmatch(text)):
        return None
    hour, minute, second, meridiem, zone, sign, zone_hours, zone_minutes = parts.groups()
    if int(hour) > (12 if meridiem else 24):
        return None
    hours = int(hour)
    if meridiem:
        hours = hours % 12 + (12 if meridiem.lower() == "p" else 0)
    offset_minutes = int(zone_hours or 0) * 60 + int(zone_minutes or 0)
    if sign != "+":
        offset_minutes = -offset_minutes
    minutes = hours * 60 + int(minute) - offset_minutes
    seconds = float((second or "0").replace(",", "."))
    return minutes * 60 + seconds, bool(zone)


def is_date(text: str) -> bool:
    """Return whether `text` is a date in a recognised format, with or without a time."""
    parts = _DATE_AND_TIME.match(text) if 6 <= len(text) <= 80 else None
    return bool(parts and parse_date_candidates(parts["day"]))
