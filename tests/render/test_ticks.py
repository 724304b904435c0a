"""Tick labels."""

import pytest

from reportgen.document.plots import Axis
from reportgen.render.figures.ticks import iter_tick_candidates


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ((90, 2e5), ["100", "1,000", "10,000", "100,000"]),
        ((900, 2e6), ["10³", "10⁴", "10⁵", "10⁶"]),
    ],
)
def test_log_axis_has_one_notation(limits, expected):
    _, labels = next(iter_tick_candidates(Axis("x", log=True), limits, 3))
    assert labels == expected
