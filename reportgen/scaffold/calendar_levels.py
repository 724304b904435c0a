"""Calendar order for the levels of a factor of month or weekday names."""

from collections.abc import Mapping, Sequence

from reportgen.data.types.date_formats import MONTH_NUMBERS

_ENGLISH_MONTHS = (
    "January February March April May June July August September October November December"
)
_ENGLISH_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_WEEKDAY_NAMES = (
    "monday montag lundi lunes lunedì segunda-feira maandag",
    "tuesday dienstag mardi martes martedì terça-feira dinsdag",
    "wednesday mittwoch mercredi miércoles mercoledì quarta-feira woensdag",
    "thursday donnerstag jeudi jueves giovedì quinta-feira donderdag",
    "friday freitag vendredi viernes venerdì sexta-feira vrijdag",
    "saturday samstag samedi sábado sabato zaterdag",
    "sunday sonntag dimanche domingo domenica zondag",
)
_WEEKDAY_NUMBERS = {
    name[:length]: number
    for number, names in enumerate(_WEEKDAY_NAMES, 1)
    for name in names.split()
    for length in (3, 4, 5, None)
}


def sort_calendar_levels(levels: Sequence[str]) -> list[str] | None:
    """Return `levels` in calendar order if all are months or all are weekdays, and else None.

    English names are completed to the full year or week, so that later data can have the others.
    """
    return _sort_levels(levels, MONTH_NUMBERS, _ENGLISH_MONTHS.split()) or _sort_levels(
        levels, _WEEKDAY_NUMBERS, _ENGLISH_WEEKDAYS.split()
    )


def _sort_levels(
    levels: Sequence[str], numbers: Mapping[str, int], english_names: list[str]
) -> list[str] | None:
    number_by_level = {level: numbers.get(level.casefold().rstrip("."), 0) for level in levels}
    if not all(number_by_level.values()):
        return None
    for length in (None, 3):
        for change_case in (str, str.lower, str.upper):
            names = [change_case(name[:length]) for name in english_names]
            if set(levels) <= set(names):
                return names
    return sorted(levels, key=number_by_level.__getitem__)
