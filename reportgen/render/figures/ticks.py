"""Tick values and labels for linear, logarithmic and date axes."""

import math
from collections.abc import Iterator
from datetime import datetime
from itertools import count

import numpy as np
from matplotlib.ticker import MaxNLocator

from reportgen.document.plots import Axis
from reportgen.formatting import MINUS, format_superscript

Limits = tuple[float, float]
Ticks = tuple[list[float], list[str]]

_MIN_LOG_RATIO = 6  # a log axis with a smaller range is nearly linear and gets linear ticks
_DAY = np.timedelta64(1, "D")
# (NumPy unit, length in days, tick multiples, label format, format of the context line below it)
_DATE_UNITS = (
    ("s", 1 / 86400, (1, 2, 5, 10, 15, 30), "{0:%H:%M:%S}", "{0.day} {0:%b %Y}"),
    ("m", 1 / 1440, (1, 2, 5, 10, 15, 30), "{0:%H:%M}", "{0.day} {0:%b %Y}"),
    ("h", 1 / 24, (1, 2, 3, 6, 12), "{0:%H:%M}", "{0.day} {0:%b %Y}"),
    ("D", 1, (1, 2, 4, 7, 14), "{0.day} {0:%b}", "{0.year}"),
    ("M", 30.4, (1, 2, 3, 4, 6), "{0:%b}", "{0.year}"),
    ("Y", 365.2, (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000), "{0.year}", ""),
)


def iter_tick_candidates(axis: Axis, limits: Limits, max_steps: int) -> Iterator[Ticks]:
    """Yield tick sets for `axis` within `limits`, from about `max_steps` intervals down to one."""
    if axis.origin:
        yield from _iter_date_ticks(axis.origin, limits, max_steps)
    elif axis.log and limits[1] > _MIN_LOG_RATIO * limits[0]:
        yield from _iter_log_ticks(limits, max_steps)
    for steps in range(max_steps, 0, -1):
        yield compute_linear_ticks(limits, steps, axis.integer_ticks)


def compute_linear_ticks(limits: Limits, max_steps: int, integer: bool = False) -> Ticks:
    """Return round ticks within `limits`, at most `max_steps` intervals, and their labels.

    If `integer` is true, the ticks are integers where the limits allow it.
    """
    locator = MaxNLocator(max_steps, steps=[1, 2, 2.5, 5, 10], integer=integer)
    candidates = np.asarray(locator.tick_values(*limits)).tolist()
    step = candidates[1] - candidates[0]
    ticks = [tick for tick in candidates if limits[0] <= tick <= limits[1]] or [sum(limits) / 2]
    last_digit = math.floor(math.log10(step) + 1e-6)
    if round(step / 10**last_digit, 1) == 2.5:
        last_digit -= 1
    power = math.floor(math.log10(max(*map(abs, ticks), step)))
    if not (power < -4 or (power > 5 and last_digit > 2)):
        power = 0
    decimals = max(0, power - last_digit)
    grouping = "," if max(map(abs, ticks)) >= 1e4 else ""
    labels = [f"{tick / 10**power:z{grouping}.{decimals}f}".replace("-", MINUS) for tick in ticks]
    if power:
        labels = [f"{t}×10{format_superscript(power)}" if t.strip("0.") else "0" for t in labels]
    return ticks, labels


def _iter_log_ticks(limits: Limits, max_steps: int) -> Iterator[Ticks]:
    first, last = math.floor(math.log10(limits[0])), math.floor(math.log10(limits[1]))
    for stride in count(max(1, (last - first) // (max_steps + 2))):
        powers = [power for power in range(first, last + 1) if power % stride == 0]
        for digits in ((1, 2, 5), (1, 3), (1,)) if stride == 1 else ((1,),):
            ticks = (float(f"{digit}e{power}") for power in powers for digit in digits)
            visible = [tick for tick in ticks if limits[0] <= tick <= limits[1]]
            if 0 < len(visible) <= max_steps + 2:
                yield visible, _format_log_labels(visible)
        if stride > last - first:
            return


def _format_log_labels(ticks: list[float]) -> list[str]:
    """Format the ascending `ticks` in one notation: all as decimals, or all as powers of 10."""
    if ticks[0] >= 1e-4 and ticks[-1] < 1e6:
        grouping = "," if ticks[-1] >= 1e4 else ""
        return [f"{tick:{grouping}g}" for tick in ticks]
    parts = (f"{tick:.0e}".split("e") for tick in ticks)
    return [
        f"{digit}×10{format_superscript(int(power))}".removeprefix("1×") for digit, power in parts
    ]


def _iter_date_ticks(origin: datetime, limits: Limits, max_steps: int) -> Iterator[Ticks]:
    origin_time = np.datetime64(origin.replace(tzinfo=None), "ms")
    start, end = (origin_time + np.timedelta64(round(days * 86_400_000), "ms") for days in limits)
    for unit, days, multiples, label_format, context_format in _DATE_UNITS:
        for multiple in multiples:
            if (limits[1] - limits[0]) / (days * multiple) > max_steps + 1:
                continue
            dtype, step = f"datetime64[{unit}]", np.int64(1).astype(f"m8[{unit}]")
            timestamps = np.arange(start.astype(dtype), end.astype(dtype) + step, step)
            # numpy counts from Thursday 1 January 1970. Weeks start on Mondays.
            ordinals = timestamps.astype(np.int64) + {"Y": 1970, "D": 3}.get(unit, 0)
            timestamps = timestamps[ordinals % multiple == 0].astype(origin_time.dtype)
            dates = [d for d in timestamps[timestamps >= start].tolist() if isinstance(d, datetime)]
            labels, previous_context = [], ""
            for date in dates:
                label, context = label_format.format(date), context_format.format(date)
                labels.append(label if context == previous_context else f"{label}\n{context}")
                previous_context = context
            if dates:
                yield ((np.array(dates, origin_time.dtype) - origin_time) / _DAY).tolist(), labels
